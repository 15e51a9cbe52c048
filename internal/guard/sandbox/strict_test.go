//go:build e2e

package sandbox

// everyLevel makes a level that the machine lacks fail the tests.
const everyLevel = true
