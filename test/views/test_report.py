import html
import json
import re
import shutil
import subprocess

import pytest
from memory.diary import Diary

from egomem_ros.cli.main import main

NAME = "</script><img src=x onerror=\"document.title='run'\"><!-- $data & Tasse"
VISITOR = """<iframe src="report.html" width="1200" height="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const cards = () => all(".card:not([hidden])").map((card) => card.title);
  const seen = { cards: cards(), dots: all("#dots circle").length };
  const search = page.getElementById("search");
  search.value = "MISSING tasse";
  search.dispatchEvent(new Event("input"));
  seen.searched = cards();
  seen.timeline = all("#timeline tr").map((row) => row.cells[1].textContent);
  setTimeout(() => {
    seen.box = ["x", "y", "width", "height"].map((name) => +all("#frame rect")[0].getAttribute(name));
    seen.heading = page.getElementById("title").textContent;
    all("#dots circle")[0].dispatchEvent(new Event("click"));
    seen.clicked = page.getElementById("title").textContent;
    seen.title = page.title;
    seen.foreign = all("[src], [href]").filter((e) => !(e.src ?? e.href.baseVal).startsWith("data:")).length;
    document.querySelector("pre").textContent = JSON.stringify(seen);
  }, 2000);
};
</script>"""


def test_the_report_works_in_a_browser_and_names_stay_text(tmp_path):
    browser = next(filter(shutil.which, ("chromium", "chromium-browser", "google-chrome")), None)
    if not browser:
        pytest.skip("needs Chromium")
    with Diary(tmp_path / "memory.db") as diary:
        diary.show({1: (1, 0, 1)}, 10, pictured=True, events=[("appeared", 1, (1, 0, 1))])
        diary.show({2: (3, 2, 1), 3: None}, 10, pictured=True, events=[("missing", 1, (1, 0, 1))])
        diary.memory.name(1, NAME)
    assert main(["report", str(tmp_path / "report.html"), "--memory", str(tmp_path / "memory.db")]) == 0
    assert (tmp_path / "report.html").stat().st_mode & 0o777 == 0o600
    (tmp_path / "visitor.html").write_text(VISITOR)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    flags += ["--virtual-time-budget=10000", f"--user-data-dir={tmp_path}/profile"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    shown = subprocess.run(
        [browser, *flags, (tmp_path / "visitor.html").as_uri()], capture_output=True, text=True, timeout=180, check=True
    )
    named = f"{NAME} (object 1)"
    assert json.loads(html.unescape(re.search("<pre>(.*?)</pre>", shown.stdout)[1])) == {
        "cards": ["object 2", "object 3", named],
        "dots": 2,
        "searched": [named],
        "timeline": ["appeared", "missing"],
        "box": [25, 30, 25, 30],
        "heading": named,
        "clicked": "object 2",
        "title": "egomem: where things are",
        "foreign": 0,
    }
