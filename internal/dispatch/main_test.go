package dispatch

import (
	"flag"
	"testing"
)

// TestMain seeds the property tests. The command line overrides both flags.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
