package ontology

import (
	"crypto/rand"
	"encoding/hex"
	"regexp"
)

// RunID is "run:" and 32 lowercase hex digits.
type RunID string

var runIDPattern = regexp.MustCompile(`^run:[0-9a-f]{32}$`)

// NewRunID returns an id made of 128 random bits.
func NewRunID() RunID {
	var bits [16]byte
	_, _ = rand.Read(bits[:]) // crypto/rand.Read never fails
	return RunID("run:" + hex.EncodeToString(bits[:]))
}

// ParseRunID refuses anything but the one form of a run id.
func ParseRunID(text string) (RunID, error) {
	if !runIDPattern.MatchString(text) {
		return "", Failf(CodeInvalid, "%q is not a run id: expected run: and 32 lowercase hex digits", text)
	}
	return RunID(text), nil
}
