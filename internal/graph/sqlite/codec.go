package sqlite

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// bulkSize is the length from which a string is kept apart from the other properties.
const bulkSize = 1024

// encode returns the values of the props and bulk columns.
func encode(props graph.Props) (small string, bulk any) {
	if len(props) == 0 {
		return "{}", nil
	}
	var long graph.Props
	for name, value := range props {
		if text, ok := value.(string); ok && len(text) >= bulkSize {
			if long == nil {
				long = graph.Props{}
			}
			long[name] = text
		}
	}
	if long != nil {
		props, bulk = maps.Clone(props), text(long)
		for name := range long {
			props[name] = nil
		}
	}
	return text(props), bulk
}

func text(value any) string { return string(ontology.JSON(value)) }

// list is a JSON array for json_each, or NULL when it would be empty.
func list[T any](values []T) any {
	if len(values) == 0 {
		return nil
	}
	return text(values)
}

// decode returns the named properties, or all, from JSON columns. Later columns win.
func decode(names []string, columns ...[]byte) (graph.Props, error) {
	props := graph.Props{}
	for _, column := range columns {
		if column == nil {
			continue
		}
		decoder := json.NewDecoder(bytes.NewReader(column))
		decoder.UseNumber()
		if err := decoder.Decode(&props); err != nil {
			return nil, err
		}
	}
	for name, value := range props {
		if len(names) > 0 && !slices.Contains(names, name) {
			delete(props, name)
			continue
		}
		switch value := value.(type) {
		case nil: // an empty list
			props[name] = []string{}
		case json.Number:
			if whole, err := value.Int64(); err == nil {
				props[name] = whole
			} else if props[name], err = value.Float64(); err != nil {
				return nil, err
			}
		case []any:
			props[name] = graph.Strings(value)
		}
	}
	return props, nil
}

func encodeVector(vector []float32) []byte {
	blob := make([]byte, 0, 4*len(vector))
	for _, x := range vector {
		blob = binary.LittleEndian.AppendUint32(blob, math.Float32bits(x))
	}
	return blob
}

func decodeVector(blob []byte) []float32 {
	if len(blob) == 0 {
		return nil
	}
	vector := make([]float32, len(blob)/4)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(blob[4*i:]))
	}
	return vector
}
