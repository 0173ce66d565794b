"""The live page's routes."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from egomem_ros.errors import explain
from egomem_ros.queries import Answer, Code, Query
from egomem_ros.sensors.images import MAX_PHOTO_BYTES
from egomem_ros.store.errors import QueryError, UnknownObjectError
from egomem_ros.views.page import requests
from egomem_ros.views.page.corrections import Corrections
from egomem_ros.views.page.document import document
from egomem_ros.views.page.entries import Entry, said
from egomem_ros.views.page.guard import Guard
from egomem_ros.views.page.live import LiveMemory
from egomem_ros.views.page.requests import Values, whole

Result = Entry | bytes | Response | None  # JSON, a JPEG, a refusal, or no such picture


def application(
    live: LiveMemory, find: Callable[[Query], Answer], corrections: Corrections, key: str, host_names: Collection[str]
) -> ASGIApp:
    def things(values: Values) -> Entry:
        bounds = requests.bounds(values) if "bounds" in values else None
        return live.things(requests.search(values), whole(values, "map", 0), bounds, requests.rows(values))

    def one_object(values: Values) -> Entry | Response:
        answer = find(Query(object_id=whole(values, "id"), include_images=True))
        return live.object(answer) if answer.matches else _refusal(404, answer.code.value, answer.message)

    def ask(values: Values, photo: bytes) -> Entry:
        answer = find(Query(photo or None, values.get("text")))
        lists = {name: [match.object_id for match in getattr(answer, name)] for name in Answer.LISTS}
        return {"code": answer.code.value, "message": answer.message, **lists} | (
            said(answer) if answer.code is Code.FOUND else {}
        )

    def tell(values: Values, body: bytes) -> Entry:
        told = corrections.make(body)
        live.hurry()
        return told

    readings: dict[str, Callable[[Values], Result]] = {
        "summary": lambda _: live.summary(),
        "things": things,
        "marks": lambda values: live.marks(requests.search(values), whole(values, "map", 0), requests.bounds(values)),
        "changes": lambda values: live.changes(requests.since_ns(values), requests.rows(values)),
        "object": one_object,
        "relief": lambda _: live.relief(),
        "crop": lambda values: live.crop(whole(values, "id")),
        "stay": lambda values: live.stay_crop(whole(values, "id")),
        "frame": lambda values: live.frame(whole(values, "tick")),
    }
    page = document(None)
    routes = [
        Route("/", lambda _: HTMLResponse(page)),
        *(Route(f"/api/{name}", _endpoint(read)) for name, read in readings.items()),
        *(Route(f"/api/{post.__name__}", _endpoint(post), methods=["POST"]) for post in (ask, tell)),
    ]
    return Guard(Starlette(routes=routes), key, host_names)


def _endpoint(work: Callable[..., Result]) -> Callable[[Request], Awaitable[Response]]:
    """`work` runs in a thread. It is given the query's values, and the body of a POST."""

    async def respond(request: Request) -> Response:
        try:
            body = [await requests.body(request, MAX_PHOTO_BYTES)] if request.method == "POST" else []
            result = await run_in_threadpool(partial(work, request.query_params, *body))
        except UnknownObjectError as error:
            return _refusal(404, "not_seen", str(error))
        except QueryError as error:
            return _refusal(400, "bad_query", str(error))
        except Exception as error:
            return _refusal(503, "unavailable", explain(error))
        if result is None:
            return _refusal(404, "not_seen", "there is no such picture")
        if isinstance(result, Response):
            return result
        return Response(result, media_type="image/jpeg") if isinstance(result, bytes) else JSONResponse(result)

    return respond


def _refusal(status: int, code: str, message: str) -> Response:
    return JSONResponse({"code": code, "message": message}, status)
