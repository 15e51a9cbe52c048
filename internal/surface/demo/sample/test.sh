# Runs every file in tests/.
failures=0

# expect WANT COMMAND... compares what a command prints, or "invalid" if it fails.
expect() {
	want=$1
	shift
	got=$("$@") || got=invalid
	if [ "$got" != "$want" ]; then
		echo "FAIL: $* gave '$got', want '$want'"
		failures=$((failures + 1))
	fi
}

for file in tests/*.sh; do . "./$file"; done
[ "$failures" -eq 0 ]
