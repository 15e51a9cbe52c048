. ./date.sh

failures=0

expect() {
	got=$(parse_date "$1") || got=invalid
	if [ "$got" != "$2" ]; then
		echo "FAIL: parse_date $1 gave '$got', want '$2'"
		failures=$((failures + 1))
	fi
}

expect 2024-08-09 "2024 8 9"
expect 2024-04-31 invalid
expect 2024-13-01 invalid
expect 2024-02-29 "2024 2 29"
expect 2023-02-29 invalid
expect 2000-02-29 "2000 2 29"
expect 1900-02-29 invalid

echo "$failures of 7 tests failed"
[ "$failures" -eq 0 ]
