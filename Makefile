# Each target first installs what is missing, and builds what it needs.
BUILD ?= build
WERROR ?= OFF
MPI ?= OFF
PYTHON ?= OFF
JOBS ?= $(shell nproc)
# Without this variable, ccache skips every source that uses a precompiled header.
export CCACHE_SLOPPINESS = pch_defines,time_macros

.PHONY: demo program library test benchmarks speed lint deb packages sanitize fuzz configure clean

demo: program
	$(BUILD)/visfit fit examples/modelfest.toml --out $(BUILD)/modelfest --force

program: configure
	cmake --build $(BUILD) -j $(JOBS) --target visfit

library: configure
	cmake --build $(BUILD) -j $(JOBS) --target visfit visfit_library

benchmarks: configure
	cmake --build $(BUILD) -j $(JOBS) --target visfit cascade_passes calibration

speed: configure
	cmake --build $(BUILD) -j $(JOBS) --target visfit _core cascade_passes
	scripts/speed.sh "$(ONLY)"
	$(if $(BASELINE),python3 benchmarks/compare_pytorch.py passes "$(TID)" --baseline "$(BASELINE)")

test lint: MPI = ON
test lint speed: PYTHON = ON

test: configure
	scripts/setup.sh test
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

lint: configure
	scripts/setup.sh lint
	scripts/lint.sh $(BUILD)

deb: library
	scripts/setup.sh packages
	cd $(BUILD) && cpack

packages: deb
	scripts/check_packages.sh $(BUILD)

sanitize:
	scripts/sanitize.sh address-sanitizer
	scripts/sanitize.sh thread-sanitizer

fuzz: program
	scripts/fuzz.sh 600

configure:
	scripts/setup.sh build $(if $(filter ON,$(MPI)),mpi) $(if $(filter ON,$(PYTHON)),python)
	cmake --preset release -B $(BUILD) --log-level=NOTICE -DCMAKE_COMPILE_WARNING_AS_ERROR=$(WERROR) \
	  -DVISFIT_MPI=$(MPI) -DVISFIT_PYTHON=$(PYTHON) $(if $(filter ON,$(PYTHON)),-DPython_EXECUTABLE=/usr/bin/python3)

clean:
	rm -rf $(BUILD)
