# Date helpers, for POSIX sh.

is_leap_year() {
	[ $(($1 % 4)) -eq 0 ] && [ $(($1 % 100)) -ne 0 ]
}

days_in_month() {
	case $2 in
	2) if is_leap_year "$1"; then echo 29; else echo 28; fi ;;
	4 | 6 | 9 | 11) echo 30 ;;
	*) echo 31 ;;
	esac
}

# parse_date YYYY-MM-DD prints "year month day", or fails if there is no such day.
parse_date() {
	case $1 in
	[1-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]) ;;
	*) return 1 ;;
	esac
	year=${1%%-*} rest=${1#*-}
	month=${rest%-*} day=${rest#*-}
	month=${month#0} day=${day#0}
	[ "$month" -ge 1 ] && [ "$month" -le 12 ] || return 1
	[ "$day" -ge 1 ] && [ "$day" -le "$(days_in_month "$year" "$month")" ] || return 1
	echo "$year $month $day"
}
