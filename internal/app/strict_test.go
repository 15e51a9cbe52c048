//go:build e2e

package app_test

import "testing"

func lacking(t *testing.T, part string) { t.Fatal("this machine lacks " + part) }
