package ontology

import (
	"bytes"
	"encoding/json"
)

// JSON encodes a value compactly and leaves <, > and & as they are. It is for
// values that are known to encode, and panics on others.
func JSON(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
