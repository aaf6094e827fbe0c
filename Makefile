# A thin layer over CMake. `make` only builds; the other targets first install what they lack.

JOBS ?= $(shell nproc)
VENV := .venv
OUT := build/demo
MAKEFLAGS += --no-print-directory
EMULATOR ?= $(CURDIR)/build/fpga-emulator
TORCH := build/torch
IMAGE ?= $(OUT)/sample.ppm
C_FILES = $(shell find include src cli python tests examples -name '*.[ch]' -o -name '*.cl' -o -name '*.cu')

# Compiled kernels stay with the build, not in the user's cache.
test test-models test-sanitize test-threads test-oclgrind test-fpga test-vulkan bench: export SFUMO_CACHE_DIR ?= $(CURDIR)/build/kernel-cache
# PoCL would compile each kernel a second time, for its group size.
test test-sanitize test-threads: export POCL_WORK_GROUP_SPECIALIZATION ?= 0
# Intel's driver, which comes with ocloc, loads libraries in a way that the sanitizers forbid.
test-sanitize test-threads: export OCL_ICD_VENDORS ?= $(CURDIR)/build/pocl-only
# All instruction sets share one source, so the sanitizers take only the best.
test-sanitize: export SFUMO_TEST_DEVICES ?= cpu opencl
# GCC 12's leak checker can misread the thread-local storage of a loaded driver, and crash.
test-sanitize: export ASAN_OPTIONS ?= intercept_tls_get_addr=0

.PHONY: all demo test test-models test-sanitize test-threads test-oclgrind test-fpga test-vulkan test-dist test-packages test-arm test-windows windows tarball wheel lint format bench clean
# The targets share their folders. Each runs its own jobs in parallel.
.NOTPARALLEL:

all:
	cmake --preset release
	cmake --build build -j $(JOBS)

demo:
	scripts/install-missing build
	$(MAKE) all
	mkdir -p $(OUT)
	build/draw_sample > $(OUT)/sample.ppm
	build/sfumo blur --sigma 2 "$(IMAGE)" -o $(OUT)/soft.png
	build/sfumo upscale "$(IMAGE)" -o $(OUT)/big.png
	build/sfumo resize --scale 2 --method cubic "$(IMAGE)" -o $(OUT)/cubic.png
	build/sfumo corners "$(IMAGE)" --draw $(OUT)/corners.png -o $(OUT)/corners.csv
	build/sfumo verify 'blur --sigma 2' "$(IMAGE)"
	@echo "The results are in $(OUT)/"

test:
	scripts/install-missing build test
	$(MAKE) $(VENV)/installed
	cmake --preset test
	cmake --build build -j $(JOBS)
	ctest --test-dir build -j $(JOBS) --output-on-failure
	$(VENV)/bin/pytest -q -n $(JOBS)

test-models:
	scripts/install-missing build test
	scripts/install-torch $(TORCH)
	$(MAKE) all
	$(TORCH)/bin/pytest -q -n $(JOBS) tests/test_spandrel.py

test-sanitize:
	scripts/install-missing build test
	$(MAKE) build/pocl-only
	cmake --preset sanitize
	cmake --build build/sanitize -j $(JOBS)
	LSAN_OPTIONS=suppressions=$(CURDIR)/tests/runtime-leaks.supp \
	    ctest --test-dir build/sanitize -j $(JOBS) --output-on-failure -E endurance

test-threads:
	scripts/install-missing build test
	$(MAKE) build/pocl-only
	cmake --preset threads
	cmake --build build/threads -j $(JOBS) --target sfumo draw_sample test_threads
	scripts/test-threads

test-oclgrind:
	scripts/install-missing build test oclgrind
	cmake --preset test
	cmake --build build -j $(JOBS) --target test_primitives
	scripts/oclgrind-suite $(JOBS)

test-fpga: export OCL_ICD_VENDORS = $(EMULATOR)/vendors
test-fpga: export STRICT_BOARD = FPGA Emulation
test-fpga:
	scripts/install-missing build test
	scripts/install-emulator $(EMULATOR)
	$(MAKE) $(VENV)/installed
	cmake --preset test
	cmake --build build -j $(JOBS) --target test_board
	build/tests/test_board
	$(VENV)/bin/pytest -q tests/test_fpga.py

test-vulkan:
	scripts/install-missing build test
	scripts/install-vulkan test
	$(MAKE) $(VENV)/installed
	cmake --preset test
	cmake --build build -j $(JOBS)
	scripts/test-vulkan $(JOBS)

tarball wheel:
	scripts/install-missing build sources
	scripts/install-linux-libraries $(JOBS)
	scripts/pack-linux $@ $(JOBS)

test-dist: tarball wheel
	scripts/install-missing test packages
	$(MAKE) all $(VENV)/installed
	$(VENV)/bin/pytest -q tests/linux/check_packages.py

test-packages:
	scripts/install-missing build test packages
	$(MAKE) all $(VENV)/installed
	scripts/test-packages $(JOBS)

test-arm:
	scripts/install-missing build arm
	scripts/test-arm $(JOBS)

windows:
	scripts/install-missing build windows
	scripts/install-windows-libraries $(JOBS)
	cmake --preset windows -DSFUMO_UNOPTIMISED="$(UNOPTIMISED)"
	cmake --build build/windows -j $(JOBS) --target zip

test-windows: windows
	scripts/install-missing test wine
	scripts/install-vulkan test
	$(MAKE) all $(VENV)/installed
	cmake --build build/windows -j $(JOBS)
	xvfb-run --auto-servernum scripts/test-windows $(JOBS)

lint:
	scripts/install-missing build test lint
	$(MAKE) $(VENV)/installed
	@clang-format --dry-run --Werror $(C_FILES)
	cmake --preset clang
	cmake --build build/clang --target generated_headers
	@echo $(filter %.c,$(filter-out src/os/windows/% tests/windows/%,$(C_FILES))) | xargs -n 4 -P $(JOBS) clang-tidy --quiet -p build/clang
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy

format: $(VENV)/installed
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format

bench:
	scripts/install-missing build test bench
	cmake --preset release -DSFUMO_PYTHON=ON
	scripts/install-torch $(TORCH)
	$(MAKE) all $(VENV)/installed
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --no-deps pnnx
	$(VENV)/bin/python bench/run.py $(SECTIONS)

$(VENV)/installed: requirements-dev.txt
	python3 -m venv --system-site-packages $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

build/pocl-only:
	install -D -t $@ /etc/OpenCL/vendors/pocl.icd

clean:
	rm -rf build
