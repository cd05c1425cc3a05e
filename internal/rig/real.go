package rig

import "os"

// T is the part of testing.TB that Real needs.
type T interface {
	Helper()
	Skip(args ...any)
}

// Real skips a test that needs outside programs, unless TIDEMARK_REAL=1. Past
// this call, a missing program must fail the test.
func Real(t T) {
	t.Helper()
	if os.Getenv("TIDEMARK_REAL") != "1" {
		t.Skip("needs outside programs: run .ci/run, or install them with .ci/setup.d and set TIDEMARK_REAL=1")
	}
}
