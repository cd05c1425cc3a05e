package telemetry

import "strings"

// maxCaptured bounds each captured text, since a collector refuses a whole batch that is too large.
const maxCaptured = 16 << 10

// Clip bounds a text that is about to be captured, and makes it the valid UTF-8 that OTLP requires.
func Clip(text string) string {
	if len(text) > maxCaptured {
		text = text[:maxCaptured] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
