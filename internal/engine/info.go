// Package engine runs one home's engine: the embedded Temporal server, a worker
// and the API, in the foreground or in the background.
package engine

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidemark-run/tidemark/internal/config"
)

// Files in the home's data folder.
const (
	infoFile     = "engine.json"
	lockFile     = "engine.lock"
	startFile    = "start.lock"
	logFile      = "engine.log"
	tokenFile    = "token"
	temporalFile = "temporal.db"
)

// Info is engine.json, which exists while an engine is ready.
type Info struct {
	PID int `json:"pid"`
	// API is a URL that works on this machine. UI is empty for an outside Temporal with no temporal.ui.
	API      string `json:"api"`
	Temporal string `json:"temporal"`
	UI       string `json:"ui"`
	Token    string `json:"token"`
	// Listen is the URL of the configured listener.
	Listen    string `json:"listen"`
	Namespace string `json:"namespace"`
	// Embedded says that Temporal runs in the engine, and takes Token as its API key.
	Embedded   bool `json:"embedded"`
	Background bool `json:"background"`
	// Fingerprint stands for the binary, the config and its secrets.
	Fingerprint string `json:"fingerprint"`
	// Tracing stands for the OTEL_* variables.
	Tracing string `json:"tracing,omitempty"`
	// Stale, from Ensure, says why the engine was left on an older config or binary.
	Stale string `json:"-"`
}

// Running returns the home's engine, if one is ready.
func Running(home config.Home) (Info, bool) {
	var info Info
	data, err := os.ReadFile(filepath.Join(home.Data, infoFile))
	if err != nil || json.Unmarshal(data, &info) != nil {
		return Info{}, false
	}
	// A killed engine leaves its file behind, and its pid may have been reused.
	if pid, held := holder(home); !held || pid != info.PID {
		return Info{}, false
	}
	return info, true
}

func (info Info) publish(home config.Home) error {
	data, err := json.MarshalIndent(info, "", "  ")
	if err != nil {
		return err
	}
	return home.Replace(infoFile, append(data, '\n'))
}

func withdraw(home config.Home) {
	if ours(home) {
		_ = os.Remove(filepath.Join(home.Data, infoFile)) // it may not exist
	}
}

// fingerprint is cheap enough for every `run`: it does not read the binary.
func fingerprint(cfg *config.Config) (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	binary, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s-%x-%x", cfg.Fingerprint(), binary.Size(), binary.ModTime().UnixNano()), nil
}
