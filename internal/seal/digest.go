package seal

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/tidemark-run/tidemark/ontology"
)

// MAC is the hex HMAC of a purpose and a list of parts. No two lists share an encoding.
func (k *Key) MAC(purpose string, parts ...string) string {
	mac := hmac.New(sha256.New, k.mac)
	var size [8]byte
	for _, part := range append([]string{purpose}, parts...) {
		binary.BigEndian.PutUint64(size[:], uint64(len(part)))
		mac.Write(size[:])
		_, _ = io.WriteString(mac, part) // a hash never fails
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// Ref is an opaque reference, "pref_<kind>_<64 hex>".
func (k *Key) Ref(kind string, parts ...string) string {
	return "pref_" + kind + "_" + k.MAC(kind, parts...)
}

// Fingerprint stands for text in provenance.
func (k *Key) Fingerprint(text string) ontology.Fingerprint {
	if text == "" {
		return ontology.Fingerprint{}
	}
	return ontology.Fingerprint{Digest: k.Ref("content", text), Characters: utf8.RuneCountInString(text)}
}

var secretKey = regexp.MustCompile(`(?i)password|secret|token|api_key|apikey|authorization|bearer|credential|private_key`)

// Redact renders JSON compactly, with sorted keys and *** for the value of each
// secret-shaped key. Text that is not JSON is returned as it is.
func Redact(arguments []byte) string {
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return string(arguments)
	}
	redact(value)
	return string(ontology.JSON(value))
}

func redact(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if secretKey.MatchString(key) {
				value[key] = "***"
			} else {
				redact(inner)
			}
		}
	case []any:
		for _, inner := range value {
			redact(inner)
		}
	}
}
