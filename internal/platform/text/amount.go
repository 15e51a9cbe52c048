package text

import (
	"fmt"
	"math"
	"time"
)

// Took words a time to the precision that matters at its size.
func Took(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// TookMS is Took for milliseconds.
func TookMS(ms int64) string { return Took(time.Duration(ms) * time.Millisecond) }

// Amount words a count that may be large, such as 12.3k.
func Amount(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 1000_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

// Size words a number of bytes.
func Size(bytes int64) string {
	switch {
	case bytes < 1e6:
		return fmt.Sprintf("%.0f KB", math.Ceil(float64(bytes)/1e3))
	case bytes < 1e9:
		return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
	}
	return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
}

// Dotted joins the parts that are not empty.
func Dotted(parts ...string) string {
	var joined string
	for _, part := range parts {
		if part != "" && joined != "" {
			joined += " · "
		}
		joined += part
	}
	return joined
}
