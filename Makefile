# make run [ARGS='-m MODEL']   installs what is missing, builds build/weir and starts a chat
# make package                 builds a .deb and a tarball in build/packages
# make wheel                   builds the Python package in build/packages
# make test                    runs the unit tests and the end-to-end tests
# make test-clients            runs Claude Code, Codex, lm-eval and real models with the server; downloads some gigabytes
# make test-deployment         tests the packages, the C API, the chat page, the metrics and a router
# make test-vulkan             runs the slow tests of the GPU back end, which `make test` leaves out
# make test-matrices           tests the GPU's cooperative matrices, with conda-forge's shader compiler and lavapipe
# make test-arm                cross-compiles the kernels for Arm, and tests them under QEMU
# make lint                    runs `make style` (format, ruff, mypy, shellcheck) and `make tidy` (clang-tidy)
# make sanitize                runs the unit and end-to-end tests under ASan and UBSan, and the concurrent ones under TSan
# make fuzz [ARGS=...]         runs each fuzzer for ten minutes
# make format                  formats all C++ and Python
#
# CMAKE_ARGS go to CMake, as in CMAKE_ARGS=-DWEIR_WERROR=ON, and CTEST_ARGS choose unit tests, as in
# CTEST_ARGS='-R formats'.

.PHONY: build run package wheel test test-deployment test-clients test-vulkan test-matrices test-arm lint style tidy
.PHONY: sanitize sanitize-address sanitize-thread fuzz format
.NOTPARALLEL:

TOOLS := .venv/bin
PYTEST = $(TOOLS)/pytest --numprocesses=$$(nproc) --dist=loadfile
CLIENTS := build/clients
ENCODERS := intfloat/e5-small-v2 cross-encoder/ms-marco-MiniLM-L6-v2
ENCODERS += $(addprefix sentence-transformers/,all-MiniLM-L6-v2 paraphrase-multilingual-MiniLM-L12-v2)
VULKAN_TOOLS := $(CURDIR)/build/vulkan-tools
MATRIX_TESTS := CooperativeMatrices.*:*Product*/Vulkan:*Extreme*/Vulkan:*Route*/qwen_experts:Streaming.*InPieces*
CONCURRENT_TESTS := bounds cache_scopes catalog changed_files constraints doors embeddings http llama_routes
CONCURRENT_TESTS += media_models ollama protocols run
REQUIREMENTS := requirements-dev.txt tests/end_to_end/requirements.txt
CXX_FILES = $(shell find $(wildcard bench examples include src tests) -name '*.cpp' -o -name '*.[ch]')

# With relative paths, ccache serves every checkout on the machine.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := true

QUOTED_CTEST_ARGS = $(foreach argument,$(CTEST_ARGS),'$(argument)')

# GCC's sanitizers cannot start under the wide address randomisation of recent kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

# Standard output is left to the chat.
build:
	@scripts/setup/install_packages.sh build >&2
	@cmake --preset release --log-level=WARNING $(FIRST_RUN_SETTINGS) $(CMAKE_ARGS) >&2
	@cmake --build --preset release $(BUILD_TARGET) >&2

# To reach the chat sooner, it leaves out the library, and the wider kernels that this processor would not use.
run: FIRST_RUN_SETTINGS = -DWEIR_LOCAL_KERNELS=ON
run: BUILD_TARGET = --target weir
run: build
	@build/weir run $(ARGS)

package: build
	scripts/setup/install_packages.sh package
	cpack --config build/CPackConfig.cmake

# Python would name the compiler g++, and ccache would know none of the other build's objects.
wheel test-deployment: export CXX := $(or $(shell printenv CXX),c++)
wheel: .venv/installed
	scripts/setup/install_packages.sh build package
	rm -f build-wheel/*.whl build/packages/*.whl
	$(TOOLS)/pip wheel --disable-pip-version-check --wheel-dir build-wheel .
	$(TOOLS)/auditwheel repair --wheel-dir build/packages build-wheel/*.whl

test: .venv/installed
	scripts/setup/install_packages.sh build test
	cmake --preset test $(CMAKE_ARGS)
	cmake --build --preset test
	ctest --preset test --parallel $$(nproc) $(QUOTED_CTEST_ARGS)
	$(PYTEST) tests/end_to_end

test-deployment: .venv/installed package wheel build/prometheus
	scripts/setup/install_packages.sh deployment
	$(TOOLS)/pip install --quiet --disable-pip-version-check -r tests/deployment/requirements.txt
	$(TOOLS)/pytest tests/deployment

# For promtool. Installing the package would start a server.
build/prometheus:
	cd build && apt-get download prometheus && dpkg --extract prometheus_*.deb prometheus && rm prometheus_*.deb

# The agents call home, so they and the server get a network that has only loopback.
test-clients: build $(CLIENTS)/installed
	$(CLIENTS)/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --include '*.json' --include '*.safetensors'
	$(CLIENTS)/bin/hf download HuggingFaceTB/SmolVLM-256M-Instruct --include '*.json' --include '*.safetensors'
	for name in $(ENCODERS); do $(CLIENTS)/bin/hf download $$name --include '*.json' --include 'model.safetensors'; done
	scripts/setup/install_packages.sh deployment
	unshare --map-root-user --net sh -c 'ip link set lo up && $(CLIENTS)/bin/pytest tests/clients'

test-vulkan: test-matrices
	scripts/setup/install_packages.sh build test
	cmake --preset test $(CMAKE_ARGS)
	cmake --build --preset test --target vulkan_test
	ctest --test-dir build --label-regex slow --output-on-failure --parallel $$(nproc)

# Debian 12's have none. Its validation layer does not know them either.
test-matrices: $(VULKAN_TOOLS)
	scripts/setup/install_packages.sh build test
	cmake --preset test -B build-matrices -DGLSLC=$(VULKAN_TOOLS)/bin/glslc $(CMAKE_ARGS)
	cmake --build build-matrices --target vulkan_test
	VK_DRIVER_FILES=$$(echo $(VULKAN_TOOLS)/share/vulkan/icd.d/lvp_icd*.json) GTEST_BRIEF=1 \
	  GTEST_FILTER='$(MATRIX_TESTS)' build-matrices/tests/compute/vulkan/vulkan_test

$(VULKAN_TOOLS):
	micromamba create --quiet --yes --prefix $@ --channel conda-forge --override-channels 'shaderc>=2025' 'mesa-lavapipe>=26'

test-arm:
	scripts/setup/install_packages.sh build test lint arm
	cmake -S tests/arm -B build-arm -G Ninja $(CMAKE_ARGS)
	cmake --build build-arm
	GTEST_FILTER='*NEON*' GTEST_BRIEF=1 ctest --test-dir build-arm --verbose
	python3 scripts/setup/run_clang_tidy.py build-arm neon

lint: style tidy

style: .venv/installed
	scripts/setup/install_packages.sh lint
	@$(TOOLS)/clang-format --dry-run --Werror $(CXX_FILES)
	$(TOOLS)/ruff format --check
	$(TOOLS)/ruff check
	$(TOOLS)/mypy
	shellcheck .ci/run scripts/*/*.sh

tidy:
	scripts/setup/install_packages.sh build test lint
	cmake --preset test $(CMAKE_ARGS)
	python3 scripts/setup/run_clang_tidy.py build

sanitize: sanitize-address sanitize-thread

# The end-to-end tests take the program and the library through each sanitizer.
sanitize-address: END_TO_END = tests/end_to_end
sanitize-thread: END_TO_END = $(patsubst %,tests/end_to_end/test_%.py,$(CONCURRENT_TESTS))
sanitize-thread: export TSAN_OPTIONS = suppressions=$(CURDIR)/tests/thread_sanitizer_suppressions.txt
sanitize-address sanitize-thread: sanitize-%: .venv/installed
	scripts/setup/install_packages.sh build test
	cmake --preset $* $(CMAKE_ARGS)
	cmake --build --preset $*
	$(FIXED_ADDRESSES) ctest --preset $* --parallel $$(nproc) $(QUOTED_CTEST_ARGS)
	WEIR_BINARY=build-$*/weir $(FIXED_ADDRESSES) $(PYTEST) -m 'not unsanitized' $(END_TO_END)

fuzz: .venv/installed
	scripts/setup/install_packages.sh build test fuzz
	cmake --preset fuzz $(CMAKE_ARGS)
	cmake --build --preset fuzz
	PYTHONPATH=tests/end_to_end $(FIXED_ADDRESSES) $(TOOLS)/python tests/fuzz/run.py $(ARGS)

format: .venv/installed
	@$(TOOLS)/clang-format -i $(CXX_FILES)
	$(TOOLS)/ruff check --select I --fix
	$(TOOLS)/ruff format

.venv/installed: $(REQUIREMENTS)
	scripts/setup/install_packages.sh python
	python3 -m venv --clear .venv
	$(TOOLS)/pip install --quiet --disable-pip-version-check $(addprefix -r ,$(REQUIREMENTS))
	touch $@

$(CLIENTS)/installed: tests/clients/requirements.txt tests/end_to_end/requirements.txt
	scripts/setup/install_packages.sh python
	python3 -m venv --clear $(CLIENTS)
	$(CLIENTS)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
