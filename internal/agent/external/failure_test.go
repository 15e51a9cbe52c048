package external

import "testing"

func TestOnlyAProvidersQuotaCountsAsSpent(t *testing.T) {
	for said, want := range map[string]bool{
		"insufficient_quota": true, "RESOURCE_EXHAUSTED": true, "rate_limit_error": true, "You've hit your limit": true,
		"SyntaxError: unterminated quotation mark": false, "write: disk quota exceeded": false, "a moderate limitation": false,
	} {
		if isSpentQuota(&rpcError{Code: -32603, Message: said}) != want {
			t.Errorf("%q: want %t", said, want)
		}
	}
}
