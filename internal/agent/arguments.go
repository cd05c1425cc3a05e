package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// checkArguments refuses what is not one JSON object, and an object that names a
// key twice: the policy, a reviewer and the server might each read another value.
// The error completes "the arguments ...".
func checkArguments(arguments json.RawMessage) error {
	if !json.Valid(arguments) {
		return errors.New("are not valid JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return errors.New("are not a JSON object")
	}
	// Go servers match a struct's fields without regard to case.
	return distinctKeys(decoder, strings.ToLower)
}

// distinctKeys reads the rest of an object from valid JSON.
func distinctKeys(decoder *json.Decoder, fold func(string) string) error {
	seen := map[string]bool{}
	for decoder.More() {
		token, _ := decoder.Token()
		key, _ := token.(string)
		if seen[fold(key)] {
			return fmt.Errorf("name %q twice", key)
		}
		seen[fold(key)] = true
		if err := distinctKeysWithin(decoder); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

func distinctKeysWithin(decoder *json.Decoder) error {
	token, err := decoder.Token()
	switch token {
	case json.Delim('{'):
		return distinctKeys(decoder, func(key string) string { return key })
	case json.Delim('['):
		for decoder.More() && err == nil {
			err = distinctKeysWithin(decoder)
		}
		if err == nil {
			_, err = decoder.Token()
		}
	}
	return err
}
