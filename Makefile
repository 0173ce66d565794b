PYTHON ?= python3
export PYTHON
WORKSPACE := .venv/workspace
PACKAGE := CMakeLists.txt package.xml config egomem_ros launch msg scripts srv

.PHONY: demo env test lint test-library test-nodes system test-system

demo: $(WORKSPACE)/built
	@tools/in-ros python tools/demo.py

# A first replay and query download the model, convert the networks and compile the Python that they use.
env: $(WORKSPACE)/built
	@rm -f $(WORKSPACE)/first.db*
	.venv/bin/egomem replay demo/bag --memory $(WORKSPACE)/first.db
	.venv/bin/egomem find --memory $(WORKSPACE)/first.db --image demo/query.jpg

test: test-system env
	@$(MAKE) --no-print-directory --jobs 3 --keep-going --output-sync lint test-library test-nodes

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

test-library: $(WORKSPACE)/built
	tools/in-ros pytest --quiet --ignore test/nodes

test-nodes: $(WORKSPACE)/built
	tools/offline tools/in-ros pytest --quiet test/nodes

system:
	@tools/system-packages

test-system:
	@tools/system-packages --test

# Byte-compiling all of torch takes minutes; Python compiles the little that is used as it goes.
.venv/installed: setup.py tools/requirements.txt | system
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile --requirement tools/requirements.txt --editable '.[test]'
	@# The wheels name include paths of the machine that built them.
	sed -i 's#"/opt/python/[^"]*"#""#' .venv/share/*/cmake/export_*_generator_pyExport.cmake
	touch $@

$(WORKSPACE)/src: tools/standard-messages
	tools/standard-messages $@
	touch $@

# The package is built from a copy: CMake refuses NumPy's headers from inside its source folder.
$(WORKSPACE)/built: .venv/installed $(WORKSPACE)/src CMakeLists.txt package.xml $(wildcard config/* launch/*.py msg/* scripts/* srv/*)
	rm -rf $(WORKSPACE)/src/egomem_ros && mkdir $(WORKSPACE)/src/egomem_ros && cp -a $(PACKAGE) $(WORKSPACE)/src/egomem_ros
	cd $(WORKSPACE) && ../../tools/in-ros colcon build --merge-install --cmake-args -DBUILD_TESTING=OFF > build.log 2>&1 \
	  || { tail -n 40 build.log; exit 1; }
	touch $@
