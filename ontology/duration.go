package ontology

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is written as "90s", "5m", "1h30m" or "7d", or as a number of seconds.
type Duration time.Duration

// ParseDuration reads any of a Duration's forms. Negative durations are refused.
func ParseDuration(text string) (Duration, error) {
	spelled, scale := text, time.Duration(1)
	count, days := strings.CutSuffix(text, "d")
	if _, err := strconv.ParseFloat(count, 64); err == nil && days {
		spelled, scale = count+"h", 24
	} else if err == nil {
		spelled += "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 || d*scale/scale != d {
		return 0, fmt.Errorf("%q is not a duration: write 90s, 5m, 2h or 7d", text)
	}
	return Duration(d * scale), nil
}

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalJSON writes the string form.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON reads a string or a number. Null leaves d as it is.
func (d *Duration) UnmarshalJSON(data []byte) (err error) {
	if string(data) == "null" {
		return nil
	}
	*d, err = ParseDuration(strings.Trim(string(data), `"`))
	return err
}
