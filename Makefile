# `make` alone lists the targets.
.PHONY: help demo test test-cluster test-version test-pods test-gitops test-release faults bench lint crds image dist

# KUBERNETES=1.30 gives any target's clusters that version.
ifdef KUBERNETES
export INSTALLGATE_KUBERNETES := $(KUBERNETES)
endif

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F '|' '{ printf "make %-13s %s\n", $$1, $$2 }'

demo: ## Watch a release and two gates, on a throwaway cluster
	@scripts/demo/run

test: ## Run every test but test-release and test-gitops; those with real pods need root
	cargo test --locked --no-fail-fast
	@if [ -n "$$INSTALLGATE_TEST_ALL" ] || scripts/check-pods; then \
		$(MAKE) --no-print-directory test-pods; \
	else \
		echo "SKIPPED: the tests with real pods. No test failed."; \
	fi

test-cluster: ## Run the whole cluster tier; KUBERNETES=1.30 picks the version
	cargo test --locked --test cluster

test-version: ## Install, and run a short set of gates; KUBERNETES=1.30 picks the version
	cargo test --locked --test cluster -- versions:: refusals:: lint:: packaging::manifests::

test-pods: export BUILD_PROFILE ?= dev
test-pods: ## Run only the tests with real pods; TESTS="logs smoke" picks some
	scripts/static-binary
	cargo test-pods --locked -- $(TESTS)
	$(if $(TESTS),,cargo test-pods --locked -- --ignored on_an_idle_node)

test-gitops: ## Run the Flux and Argo recipes on the cluster of CONTEXT=NAME; TESTS="flux" picks some
	$(if $(filter command line,$(origin CONTEXT)),,$(error Name a disposable cluster: make test-gitops CONTEXT=NAME))
	INSTALLGATE_GITOPS_CONTEXT='$(CONTEXT)' cargo test --locked --test gitops -- --test-threads 4 $(TESTS)
	INSTALLGATE_GITOPS_CONTEXT='$(CONTEXT)' cargo test --locked --test gitops -- --ignored $(TESTS)

test-release: ## Check what make dist and cargo install give
	cargo test --locked --test release

bench: ## Measure against kubectl, Helm and BASELINE=BINARY; SCENARIOS="chain fleet" picks some
	binary=$$(scripts/static-binary) && INSTALLGATE_BINARY=$$binary INSTALLGATE_BASELINE='$(BASELINE)' \
		cargo bench --locked --bench peers -- $(SCENARIOS)

faults: ## Run the long fault, failover and size tests, and print their figures
	binary=$$(scripts/static-binary) && INSTALLGATE_BINARY=$$binary \
		cargo test --locked --test cluster -- --ignored --nocapture --test-threads 2 long_form

lint: ## Check formatting, clippy, the shell scripts, the workflow and the generated CRD
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	cargo clippy --locked --test pods --test gitops --test release -- --deny warnings
	grep -rlE '^(#!.*sh$$|# shellcheck shell=)' .ci scripts | xargs shellcheck --external-sources
	tools=$$(scripts/tools actionlint) && PATH=$$tools:$$PATH actionlint .github/workflows/*.yaml
	cargo run --locked --quiet -- crd | diff crds/installgate.yaml - || { echo "Stale CRD: run make crds"; exit 1; }
	diff crds/installgate.yaml deploy/chart/files/crd.yaml || { echo "Stale CRD: run make crds"; exit 1; }

crds: ## Regenerate the CRD from the Rust types
	crd=$$(cargo run --locked --quiet -- crd) && printf '%s\n' "$$crd" >crds/installgate.yaml
	cp crds/installgate.yaml deploy/chart/files/crd.yaml

image: ## Build the container image; see scripts/image for IMAGE and other settings
	@scripts/image

dist: ## Build the files of a release in dist/; see scripts/dist for IMAGE and other settings
	@scripts/dist
