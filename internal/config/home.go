package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

const (
	configFile = "config.yaml"
	folder     = "tidemark"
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
