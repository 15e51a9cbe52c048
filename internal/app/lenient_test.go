//go:build !e2e

package app_test

import "testing"

func lacking(t *testing.T, part string) { t.Skip("this machine lacks " + part) }
