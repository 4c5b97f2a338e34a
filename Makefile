SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

IMAGE ?= berth:$(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' manifests/chart/Chart.yaml)
BUILDER ?= $(shell for tool in docker podman buildah; do command -v $$tool && break; done)
HELM_LINT_FLAGS := --strict --quiet --set image.repository=berth
SCRIPTS := .ci/run certs/generate $(wildcard scripts/*)

.PHONY: help build dist test test-older test-upgrade demo differential bench certs manifests image check-image lint lint-rust lint-packaging

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build target/release/berth
	cargo build --release --locked

dist: ## Put the static binary, the packaged chart and their checksums into dist/
	scripts/dist

# A BERTH_TEST_TOOLS that lacks a program is a mistake to report, not a reason to skip tests.
test: ## Run every test, fetching a Kubernetes control plane for those that need one
	@if tools=$$(scripts/fetch-tools); then \
	  BERTH_TEST_TOOLS="$$tools" cargo test --locked; \
	elif [[ $${CI:-} == true || -n $${BERTH_TEST_TOOLS:-} ]]; then \
	  echo "make test: no control plane, and with CI=true or BERTH_TEST_TOOLS set no test may be skipped" >&2; \
	  exit 1; \
	else \
	  skipped() { printf '\n%s\n%s\n\n' \
	    '!!! SKIPPED: every cluster:: test, because etcd and kube-apiserver could not be fetched.' \
	    '!!! Nothing is tested against a real API server. Install micromamba or set BERTH_TEST_TOOLS.' >&2; }; \
	  skipped; trap skipped EXIT; \
	  cargo test --locked -- --skip cluster::; \
	fi

# These tests use MutatingAdmissionPolicy v1beta1 or resource.k8s.io/v1.
NEED_1_34 := native::the_api_server_and native::the_most_groups native::with_berth_down routes::under_native_pinning \
  agents::under_native_pinning \
  claims::the_nodes_of_pods claims::the_server_follows

test-older: ## Lint the chart with Helm 3, and run the control-plane tests with it on Kubernetes 1.33
	tools=$$(env -u BERTH_TEST_TOOLS KUBERNETES_VERSION=1.33.4 HELM_VERSION=3.19.0 scripts/fetch-tools); PATH="$$tools:$$PATH"; \
	  helm lint $(HELM_LINT_FLAGS) manifests/chart; \
	  BERTH_TEST_TOOLS="$$tools" cargo test --locked --test it -- cluster:: $(addprefix --skip ,$(NEED_1_34))

test-upgrade: ## Build the last release, upgrade from it under a stream of pods, and open what it stored
	tools=$$(scripts/fetch-tools); released=$$(scripts/build-released); \
	  BERTH_TEST_TOOLS="$$tools" BERTH_RELEASED="$$released" cargo test --locked --test it -- --ignored cluster::upgrade

demo: ## Show a pod pinned, one warned about and one denied, with no cluster
	cargo build --locked --bin berth --example demo && cargo run --locked --quiet --example demo

differential: ## Compare berth with the real kube-scheduler on 20,000 random pods, and on 450 drains and outages
	tools=$$(scripts/fetch-tools); BERTH_TEST_TOOLS="$$tools" BERTH_DIFFERENTIAL_PODS=20000 BERTH_PREDICTIONS=450 \
	  cargo test --locked --test it -- cluster::differential cluster::predictions --nocapture

bench: ## Run the benchmarks, or those named in ONLY: decision load scale worst check dump growth live pods bindings
	tools=$$(scripts/fetch-tools bench); BERTH_TEST_TOOLS="$$tools" cargo bench --profile dist --locked --bench berth -- $(ONLY)

certs: ## Write a local CA and serving pair to certs/
	certs/generate

# The schema is written only once it is whole, so that a failed build does not empty it.
manifests: ## Regenerate manifests/policy.schema.json, the chart's schema of the policy, manifests/install.yaml and docs/flags.md
	schema=$$(cargo run --locked --quiet -- policy-schema); printf '%s\n' "$$schema" >manifests/policy.schema.json
	tools=$$(scripts/fetch-tools lint); PATH="$$tools:$$PATH" scripts/render-schema
	scripts/render-install
	BERTH_WRITE_FLAGS=1 cargo test --locked --quiet --lib cli::reference

image: ## Build the container image, named by IMAGE, with docker, podman or buildah
	$(or $(BUILDER),$(error make image needs docker, podman or buildah)) build --tag $(IMAGE) .

check-image: ## Check the image's user, and that it runs (needs buildah)
	scripts/check-image

lint: lint-packaging lint-rust ## Run both of the following

lint-rust: ## Check formatting, the dependencies' licences and duplicate versions, and run clippy
	cargo fmt --check
	tools=$$(scripts/fetch-tools lint); PATH="$$tools:$$PATH" cargo deny --locked check licenses bans sources
	cargo clippy --all-targets --locked -- -D warnings

lint-packaging: ## Check the scripts, the workflows, the Rego, the chart, install.yaml, the dashboard and the alert rules
	tools=$$(scripts/fetch-tools lint); PATH="$$tools:$$PATH"; \
	  shellcheck $(SCRIPTS); \
	  actionlint .github/workflows/*.yaml; \
	  opa=$$(scripts/fetch-tools bench)/opa; "$$opa" check --strict benches/berth/berth.rego; \
	  "$$opa" fmt --fail --list benches/berth/berth.rego; \
	  helm lint $(HELM_LINT_FLAGS) manifests/chart; \
	  for values in manifests/platforms/*.yaml manifests/tests/*.values.yaml; do helm lint $(HELM_LINT_FLAGS) --values "$$values" manifests/chart; done; \
	  scripts/render-schema --check; \
	  scripts/render-install --check; \
	  scripts/check-dashboard; \
	  promtool check rules manifests/chart/alerts.yaml; \
	  promtool test rules manifests/tests/alerts.yaml
