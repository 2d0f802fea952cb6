# Each target works alone on a fresh Debian or Ubuntu machine.
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(HOME)/.cargo/bin:$(firstword $(wildcard /usr/lib/rust-*/bin) /usr/bin)

PIP := .venv/bin/python -m pip --disable-pip-version-check
# One build folder for the package, the tests and the wheel, so that each builds only what is new.
IN_BUILD := --no-build-isolation -C build-dir=build -C cmake.define.CMAKE_INSTALL_MESSAGE=NEVER
# Any message of the validation layers stops the process that caused it.
VALIDATED := VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_SETTINGS_PATH=$(CURDIR)/tests
# Debian 12's layers predate this extension, and report its structs as unknown.
VALIDATED += KERNLET_VULKAN_DISABLE=VK_KHR_cooperative_matrix
PYTEST := KERNLET_CACHE_DIR=$(CURDIR)/build/kernel-cache pytest -q -n auto
CRATE := src/compiler/read/wgsl/crate
CXX_FILES = $(shell git ls-files '*.cpp' '*.hpp' '*.h' '*.c')
BUILT_APART = $(wildcard benchmarks/kernels/*.cpp tests/fuzz/*.cpp tests/python/support/*.cpp)

.PHONY: demo install programs test test-torch test-llm test-arm test-moltenvk test-windows bench \
        wheel wheel-windows wheel-macos lint format clean
.NOTPARALLEL:

demo: install
	kernlet demo

install: needs-build
	@echo 'Building kernlet. The first time takes several minutes.'
	$(PIP) install -v $(IN_BUILD) .

programs: needs-test install
	cmake -B build -DKERNLET_TESTS=ON
	cmake --build build

# The second run of pytest covers a small GPU, and the third the checks of `debug`, which must find
# nothing.
test: programs
	$(VALIDATED) ctest --test-dir build --output-on-failure
	$(VALIDATED) $(PYTEST) -p stand_in
	$(VALIDATED) KERNLET_VULKAN_LIMITS=minimum KERNLET_TEST_DEVICES=vulkan $(PYTEST) tests/python/ops
	KERNLET_DEBUG=1 KERNLET_TEST_DEVICES=cpu $(PYTEST) tests/python/examples tests/python/ops/test_ops.py

# Apart from `test`, because PyTorch is a download of several gigabytes.
test-torch: needs-test install
	$(PIP) install -q --group torch
	$(VALIDATED) $(PYTEST) -k torch

# Apart from `test`, because it downloads a model.
test-llm: needs-test install
	KERNLET_CACHE_DIR=$(CURDIR)/build/kernel-cache pytest -q tests/real_model

test-arm: needs-build
	@scripts/install-system-packages arm
	scripts/test-on-arm -n auto

test-windows: wheel-windows
	@scripts/install-system-packages wine
	scripts/test-on-wine -n auto

# Apart from `test`, because it runs the Vulkan tests again: on a stand-in for a Mac's driver. MSL has
# no doubles, but needs them for its `fma` on Mesa, which is under the stand-in.
ON_MOLTENVK = $(VALIDATED) KERNLET_TEST_DEVICES=vulkan $(PYTEST) -p stand_in_moltenvk
test-moltenvk: needs-test install
	$(ON_MOLTENVK) -k 'vulkan and not (msl or mlx or other_gpus)'
	STAND_IN_F64=1 $(ON_MOLTENVK) -k 'vulkan and (msl or mlx)'

bench: programs
	$(PIP) install -q --group bench
	python benchmarks/run.py

wheel: needs-build needs-wheel
	rm -rf build/wheel
	$(PIP) wheel -q $(IN_BUILD) --no-deps --wheel-dir build/wheel .
	python scripts/add_licences.py build/wheel/*.whl
	auditwheel repair --wheel-dir dist build/wheel/*.whl

wheel-windows wheel-macos: wheel-%: needs-build needs-wheel
	scripts/cross-build-wheel $*

lint: programs needs-lint
	ruff check
	ruff format --check
	mypy
	clang-format --dry-run -Werror $(CXX_FILES)
	cargo fmt --check --manifest-path $(CRATE)/Cargo.toml
	rustfmt --check --edition 2021 examples/*.rs
	cargo clippy -q --locked --all-targets --manifest-path $(CRATE)/Cargo.toml -- -D warnings
	run-clang-tidy -quiet -p build '/Unity/' '^$(CURDIR)/(src|tests|examples|benchmarks)/.*\.cpp$$'
	ls $(BUILT_APART) | xargs -P $$(nproc) -I{} clang-tidy --quiet {} -- -std=c++20 -Iinclude -Isrc
	scripts/check-platforms

format: needs-lint
	ruff check --fix
	ruff format
	clang-format -i $(CXX_FILES)
	rustfmt --edition 2021 examples/*.rs
	cargo fmt --manifest-path $(CRATE)/Cargo.toml

clean:
	rm -rf .venv build dist $(CRATE)/target

needs-%:
	@scripts/install-system-packages $*
	@test -x .venv/bin/pip || ($(PYTHON) -m venv .venv && $(PIP) install -q 'pip>=25.1')
	$(PIP) install -q --group $*
