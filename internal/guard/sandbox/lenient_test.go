//go:build !e2e

package sandbox

// everyLevel is off, so a level that the machine lacks is skipped.
const everyLevel = false
