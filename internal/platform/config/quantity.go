package config

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/hint"
)

// setQuantity stores the duration, number or boolean that s spells.
func setQuantity(dst reflect.Value, s string, at address) error {
	switch dst.Interface().(type) {
	case time.Duration:
		d, err := ParseDuration(s)
		if err == nil && d == 0 && positive(at) {
			return refuse("must be more than 0", "Give a time such as 30m.")
		}
		dst.SetInt(int64(d))
		return err
	case bool:
		b, err := ParseBool(s)
		dst.SetBool(b)
		return err
	case int:
		n, err := parseNumber(s, at)
		if err == nil && n != math.Trunc(n) {
			return fmt.Errorf("%s is not a whole number", quote(s))
		}
		dst.SetInt(int64(n))
		return err
	default:
		n, err := parseNumber(s, at)
		dst.SetFloat(n)
		return err
	}
}

func setPort(dst reflect.Value, s string) error {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return hint.With(fmt.Errorf("%s is not a port", quote(s)), "Give a number from 1 to 65535.")
	}
	dst.SetInt(int64(port))
	return nil
}

// positive reports the settings for which 0 would stop all work.
func positive(at address) bool {
	return slices.Contains([]string{
		"attempts", "verify_timeout", "worktree.setup_timeout", "board.parallel", "board.max_cost", "board.timeout",
		"server.max_turns_at_once", "server.max_queued", "server.stall_timeout", "server.rate_limit",
	}, at.String())
}

const day = 24 * time.Hour

// ParseDuration reads a time such as 90s, 1h30m or 30d. A bare number is seconds.
func ParseDuration(s string) (time.Duration, error) {
	spelled := strings.ToLower(strings.TrimSpace(s))
	if strings.Trim(spelled, "0123456789.") == "" {
		spelled += "s"
	}
	if days, rest, ok := strings.Cut(spelled, "d"); ok && madeOf(days, digits+".") {
		if n, err := strconv.ParseFloat(days, 64); err == nil {
			spelled = strconv.FormatFloat(n*day.Hours(), 'f', -1, 64) + "h" + rest
		}
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, hint.With(hint.Invalidf("%s is not a length of time", quote(s)), "Write it as 90s, 30m, 1h30m or 30d.")
	}
	return d, nil
}

func parseNumber(s string, at address) (float64, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, hint.With(fmt.Errorf("%s is not a number", quote(s)), "Write it as 32768 or 0.5, with no unit or comma.")
	}
	least, most := 0.0, float64(math.MaxInt32)
	if positive(at) {
		least = 1
	}
	switch at.key() {
	case "top_p":
		most = 1
	case "temperature":
		most = 2
	}
	switch {
	case n < least:
		return 0, fmt.Errorf("must be at least %.0f, not %s", least, quote(s))
	case n > most:
		return 0, fmt.Errorf("must be at most %.0f, not %s", most, quote(s))
	}
	return n, nil
}

// ParseBool reads true or false, as people write them.
func ParseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", quote(s))
}
