. ./date.sh

expect "2024 8 9" parse_date 2024-08-09
expect invalid parse_date 2024-04-31
expect invalid parse_date 2024-13-01
expect "2024 2 29" parse_date 2024-02-29
expect invalid parse_date 2023-02-29
expect invalid parse_date 1900-02-29
