PYTHON ?= python3
export PYTHON
WORKSPACE := .venv/workspace
PACKAGE := CMakeLists.txt package.xml config egomem_ros launch msg scripts srv

# An environment has what the demo needs, and whatever more it has ever been asked for: a file in .venv marks each.
TESTING := $(filter dev test test-networks test-library test-nodes lint,$(MAKECMDGOALS))
WITH := $(sort $(wildcard .venv/with-*) $(if $(TESTING),.venv/with-tests) $(if $(filter 1,$(CUDA)),.venv/with-cuda))
with = $(filter .venv/with-$1,$(WITH))

.PHONY: demo env dev test lint test-networks test-library test-nodes system test-system

demo: $(WORKSPACE)/built
	@tools/in-ros python tools/demo.py

# A first replay and query download the model, convert the networks and compile the Python that they use.
env: $(WORKSPACE)/built
	@rm -f $(WORKSPACE)/first.db*
	.venv/bin/egomem replay demo/bag --memory $(WORKSPACE)/first.db
	.venv/bin/egomem find --memory $(WORKSPACE)/first.db --image demo/query.jpg

dev: test-system env

test: dev
	@$(MAKE) --no-print-directory --jobs 4 --keep-going --output-sync lint test-networks test-library test-nodes

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

# Many tests wait for other processes, so three groups side by side keep two cores busy.
NETWORK_TESTS := test/batch test/discovery test/lab test/perception test/sim

test-networks: $(WORKSPACE)/built
	tools/in-ros pytest --quiet --durations 15 $(NETWORK_TESTS)

test-library: $(WORKSPACE)/built
	tools/in-ros pytest --quiet --durations 15 $(addprefix --ignore ,test/nodes $(NETWORK_TESTS))

test-nodes: $(WORKSPACE)/built
	tools/offline tools/in-ros pytest --quiet --durations 15 test/nodes

system:
	@tools/system-packages

test-system:
	@tools/system-packages --test

# Byte-compiling all of torch takes minutes; Python compiles the little that is used as it goes.
.venv/installed: setup.py tools/install-torch $(wildcard tools/*requirements.txt) $(WITH) | system
	$(PYTHON) -m venv .venv
	tools/install-torch .venv/bin/python $(if $(call with,cuda),cuda,cpu) $(if $(call with,tests),torchvision)
	.venv/bin/pip install --quiet --no-compile --requirement tools/requirements.txt \
	  $(if $(call with,tests),--requirement tools/test-requirements.txt,--editable .)
	@# The wheels name include paths of the machine that built them.
	sed -i 's#"/opt/python/[^"]*"#""#' .venv/share/*/cmake/export_*_generator_pyExport.cmake
	touch $@

$(WITH):
	@mkdir -p .venv && touch $@

$(WORKSPACE)/src: tools/standard-messages $(call with,tests)
	tools/standard-messages $@ $(if $(call with,tests),--test)
	touch $@

# The package is built from a copy: CMake refuses NumPy's headers from inside its source folder.
$(WORKSPACE)/built: .venv/installed $(WORKSPACE)/src CMakeLists.txt package.xml $(wildcard config/* launch/*.py msg/* scripts/* srv/*)
	rm -rf $(WORKSPACE)/src/egomem_ros && mkdir $(WORKSPACE)/src/egomem_ros && cp -a $(PACKAGE) $(WORKSPACE)/src/egomem_ros
	cd $(WORKSPACE) && ../../tools/in-ros colcon build --merge-install --cmake-args -DBUILD_TESTING=OFF > build.log 2>&1 \
	  || { tail -n 40 build.log; exit 1; }
	touch $@
