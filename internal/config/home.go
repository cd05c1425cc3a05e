package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	configFile = "config.yaml"
	folder     = "tidemark"
)

// Files in the data folder.
const (
	// KeyFile holds the deployment keys, one a line and newest first, unless the config does.
	KeyFile     = "key"
	JournalFile = "journal.db"
	GraphFile   = "graph.db"
)

// Home says where the config file and the data are. Both paths are absolute, and neither need exist.
type Home struct {
	Config string `json:"config"`
	Data   string `json:"data"`
}

// FindHome uses the --home flag's value, else TIDEMARK_HOME, else the XDG folders.
func FindHome(flag string) (Home, error) {
	if dir := cmp.Or(flag, os.Getenv("TIDEMARK_HOME")); dir != "" {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return Home{}, fmt.Errorf("home: %w", err)
		}
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			return Home{}, fmt.Errorf("home %s is a file: name the folder that holds %s", dir, configFile)
		}
		return Home{Config: filepath.Join(dir, configFile), Data: dir}, nil
	}
	settings, err := xdgFolder("XDG_CONFIG_HOME", ".config")
	if err != nil {
		return Home{}, err
	}
	data, err := xdgFolder("XDG_DATA_HOME", ".local/share")
	if err != nil {
		return Home{}, err
	}
	return Home{Config: filepath.Join(settings, configFile), Data: data}, nil
}

// xdgFolder ignores a relative value, as the XDG specification asks.
func xdgFolder(variable, fallback string) (string, error) {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, folder), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no home folder: pass --home or set TIDEMARK_HOME: %w", err)
	}
	return filepath.Join(user, fallback, folder), nil
}

// CreatePrivate makes an empty file with mode 0600 where there is none, before SQLite makes one that
// everyone can read. It never opens an existing file: closing that would drop this process's locks on it.
func CreatePrivate(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// Replace writes a file of the data folder in one durable step, with mode 0600.
func (h Home) Replace(name string, data []byte) error { return h.write(name, data, os.Rename) }

// Secret returns the lines of a file of the data folder. If there is none, it
// stores what generate returns; of processes that race, all get the same secret.
func (h Home) Secret(name string, generate func() string) ([]string, error) {
	path := filepath.Join(h.Data, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = h.write(name, []byte(generate()+"\n"), os.Link); err == nil || errors.Is(err, fs.ErrExist) {
			data, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, err
	}
	lines := strings.Fields(string(data))
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return lines, nil
}

func (h Home) write(name string, data []byte, place func(from, to string) error) error {
	if err := os.MkdirAll(h.Data, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(h.Data, "."+name+"-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := place(draft.Name(), filepath.Join(h.Data, name)); err != nil {
		return err
	}
	dir, err := os.Open(h.Data)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
