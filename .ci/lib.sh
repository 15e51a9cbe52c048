# shellcheck shell=bash
# What .ci/run and .ci/long share: the pinned tools, and the running of steps.
# The machine needs Go, git, Python 3.11 or later, Node.js, Rust, flock and micromamba.

set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly gh_version=2.102.0
readonly ntfy_version=2.21.0
readonly gitea_version=1.25.5
readonly glab_version=1.91.0
readonly golangci_lint_version=v2.15.0
readonly gopls_version=0.20.0
readonly llama_cpp_version=9222
readonly minio_version=2025.01.20.14.49.07
readonly node_version=22
readonly openssh_version=10.5p1
readonly cache=${REEVE_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/reeve-ci}

export CGO_ENABLED=0

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
	echo "$0: $*" >&2
	exit 1
}

# need PROGRAM PURPOSE
need() {
	command -v "$1" >/dev/null || fail "$1 is needed $2: install it, and run this again"
}

# digest FILE... names the files' content, so that a change makes a new install.
digest() {
	cat "$@" | git hash-object --stdin | cut -c 1-12
}

# cached NAME INSTALLER prints the folder that INSTALLER has filled, in this run
# or an earlier one. An install that was cut short starts again, and one under way is waited for.
cached() {
	local dir=$cache/$1
	mkdir -p "$cache"
	{
		flock 9
		if [[ ! -e $dir/.installed ]]; then
			echo "installing $dir" >&2
			rm -rf "$dir"
			"$2" "$dir" >&2 9>&-
			touch "$dir/.installed"
		fi
	} 9>"$dir.lock"
	echo "$dir"
}

install_linter() {
	GOBIN=$1 go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$golangci_lint_version"
}

install_python() {
	need python3 "for the makers' SDKs, Schemathesis and the Python linters"
	python3 -m venv "$1"
	"$1/bin/pip" install --quiet --disable-pip-version-check -r .ci/requirements.txt
}

install_llama() {
	need micromamba "to install llama.cpp"
	micromamba create --yes --quiet --prefix "$1" --channel conda-forge "llama.cpp=$llama_cpp_version=cpu*"
}

install_model() {
	local python
	python=$(python_dir)
	mkdir "$1"
	"$python/bin/python" e2e/testdata/make_gguf.py "$1/model.gguf"
}

install_embeddings() {
	local python
	python=$(python_dir)
	"$python/bin/hf" download Xenova/all-MiniLM-L6-v2 onnx/model.onnx tokenizer.json --local-dir "$1"
}

install_editor() {
	need npm "for the ACP client, axe-core and the JavaScript linters"
	mkdir "$1"
	cp e2e/testdata/editor/package{,-lock}.json "$1"
	npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund
}

install_conformance() {
	need npm "for MCP's conformance suite"
	mkdir "$1"
	cp e2e/testdata/conformance/package{,-lock}.json "$1"
	npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund
}

install_sdk() {
	need npm "for the SDKs' generators"
	python3 -m venv "$1"
	"$1/bin/pip" install --quiet --disable-pip-version-check -r sdk/requirements.txt
	cp sdk/typescript/package{,-lock}.json "$1"
	npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel error
}

install_gopls() {
	need micromamba "to install gopls"
	micromamba create --yes --quiet --prefix "$1" --channel conda-forge "gopls=$gopls_version"
}

# The tests use the machine's own git and C libraries.
install_forges() {
	need micromamba "to install Gitea, gh and glab"
	micromamba create --yes --quiet --no-deps --prefix "$1" --channel conda-forge "gitea=$gitea_version" "gh=$gh_version" "glab=$glab_version"
}

install_ntfy() {
	need micromamba "to install the ntfy server"
	micromamba create --yes --quiet --no-deps --prefix "$1" --channel conda-forge "ntfy=$ntfy_version"
}

# Debian's package would also start a server for the whole machine.
install_openssh() {
	need micromamba "to install OpenSSH"
	micromamba create --yes --quiet --prefix "$1" --channel conda-forge "openssh=$openssh_version"
}

# What the executors' tests need of the system. Started by root, sshd wants an account and a folder of its own.
install_executors() {
	if [[ $(command -v podman runc busybox | wc -l) != 3 ]]; then
		need apt-get "to install Podman, runc and busybox"
		apt-get install -qq --yes --no-install-recommends podman runc busybox-static ||
			{ apt-get update -qq && apt-get install -qq --yes --no-install-recommends podman runc busybox-static; }
	fi
	if ((EUID == 0)); then
		mkdir -p /var/empty
		id sshd &>/dev/null || useradd --system --home-dir /var/empty --shell /usr/sbin/nologin sshd
	fi
}

install_minio() {
	need micromamba "to install MinIO"
	micromamba create --yes --quiet --no-deps --prefix "$1" --channel conda-forge "minio-server=$minio_version"
}

install_node() {
	need micromamba "to install Node.js $node_version"
	micromamba create --yes --quiet --prefix "$1" --channel conda-forge "nodejs=$node_version"
}

# Reeve installs them itself, at the versions that their profiles pin.
install_agents() {
	local node profile
	node=$(node_dir)
	go build -o "$scratch/reeve" .
	grep -l '^package:' internal/agent/profile/builtin/*.yaml | while read -r profile; do
		PATH=$node/bin:$PATH REEVE_HOME=$1 REEVE_KEYCHAIN=off "$scratch/reeve" agent install "$(basename "$profile" .yaml)" </dev/null
	done
}

# agents_path prints a PATH with the other makers' agents, and a Node.js that runs them.
agents_path() {
	local node agents
	node=$(node_dir)
	agents=$(cached "agents-$(digest <(grep -hE '^(package|version):' internal/agent/profile/builtin/*.yaml))" install_agents)
	printf '%s:' "$agents"/programs/*/node_modules/.bin
	echo "$node/bin"
}

# Reeve takes bwrap from the system's folders only, so it can't go in the cache.
install_system_programs() {
	if [[ $(command -v bwrap curl git-lfs jq chromium zsh fish mandoc | wc -l) != 8 || ! -e /usr/share/bash-completion/bash_completion ]]; then
		need apt-get "to install bubblewrap, curl, git-lfs, jq, Chromium, zsh, fish, bash-completion and mandoc"
		apt-get update -qq
		apt-get install -qq --yes --no-install-recommends bubblewrap curl git-lfs jq chromium fonts-inter zsh fish bash-completion mandoc
	fi
}

install_postgres() {
	if ! compgen -G '/usr/lib/postgresql/*/bin/pg_ctl' >/dev/null; then
		need apt-get "to install PostgreSQL"
		apt-get update -qq
		apt-get install -qq --yes --no-install-recommends postgresql
	fi
}

# on_postgres COMMAND... has the tests that it runs use a PostgreSQL server of their own in place of SQLite.
on_postgres() {
	install_postgres
	go run ./e2e/postgres/with "$@"
}

# A linter can't read code that is newer than the Go that built it.
linter_dir() { cached "golangci-lint-$golangci_lint_version-$(go env GOVERSION)" install_linter; }
python_dir() { cached "python-$(digest .ci/requirements.txt e2e/testdata/requirements.txt <(python3 -V))" install_python; }
editor_dir() { cached "editor-$(digest e2e/testdata/editor/package-lock.json)" install_editor; }
conformance_dir() { cached "conformance-$(digest e2e/testdata/conformance/package-lock.json)" install_conformance; }
sdk_dir() { cached "sdk-$(digest sdk/requirements.txt sdk/typescript/package-lock.json <(python3 -V))" install_sdk; }
llama_dir() { cached "llama.cpp-$llama_cpp_version" install_llama; }
embeddings_dir() { cached all-MiniLM-L6-v2 install_embeddings; }
gopls_dir() { cached "gopls-$gopls_version" install_gopls; }
forges_dir() { cached "gitea-$gitea_version-gh-$gh_version-glab-$glab_version" install_forges; }
ntfy_dir() { cached "ntfy-$ntfy_version" install_ntfy; }
openssh_dir() { cached "openssh-$openssh_version" install_openssh; }
minio_dir() { cached "minio-$minio_version" install_minio; }
node_dir() { cached "node-$node_version" install_node; }
model_dir() { cached "model-$(digest e2e/testdata/make_gguf.py)" install_model; }

# fuzz_each AMOUNT [FLAG...] runs every fuzz target for a time (30s) or a count (500x).
# The flags are for the build of its package's tests. A count is reached by one worker, from a fixed seed, so that it finds the same each time.
fuzz_each() {
	local found file target built= seed= workers=()
	[[ $1 != *x ]] || { seed=fuzzseed=1 workers=(-test.parallel 1); }
	found=$(git grep --untracked --only-matching -E '^func Fuzz[[:alnum:]_]*' -- '*_test.go') || fail "found no fuzz target"
	while IFS=': ' read -r -u 3 file _ target; do
		echo "$target"
		if [[ $built != "${file%/*}" ]]; then
			built=${file%/*}
			go test -c -vet=off -o "$scratch/fuzzer" "${@:2}" "./$built"
		fi
		(cd "$built" && GODEBUG=$seed "$scratch/fuzzer" "${workers[@]}" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "$1" -test.fuzzminimizetime 100x \
			-test.fuzzcachedir "$cache/corpus/$built") >"$scratch/fuzz" 2>&1 || only_ran_out "$scratch/fuzz" || fail "$(cat "$scratch/fuzz")"
	done 3<<<"$found"
}

# Now and then Go reports the end of a fuzzer's time as a failure, with no input that failed.
only_ran_out() {
	[[ $(grep -v '^fuzz: \|^--- FAIL: \|^FAIL$' "$1") == "    context deadline exceeded" ]]
}

# run_steps ALL [NAME...] runs the function step_NAME for each NAME, or for each
# word of ALL. A step stops at its first failure, and the other steps go on.
run_steps() {
	local all=$1 name began status failed=()
	shift
	for name; do
		[[ " $all " == *" $name "* ]] || fail "there is no step \"$name\"; the steps are: $all"
	done
	for name in ${*:-$all}; do
		echo "=== $name"
		began=$SECONDS
		# Inside an `if` or before `||`, bash would ignore the step's own failures.
		set +e
		(
			set -e
			"step_$name"
		)
		status=$?
		set -e
		((status == 0)) || failed+=("$name")
		echo "=== $name: exit $status after $((SECONDS - began)) s"
	done
	((${#failed[@]} == 0)) || fail "failed: ${failed[*]}"
}
