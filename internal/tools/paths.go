package tools

// Paths returns what the config says of the paths that a tool writes to: the
// arguments that hold them, nil if it declares none, and the folder that they are relative to.
func (f *Fleet) Paths(tool *Tool) (arguments []string, root string) {
	settings := f.servers[tool.Server].settings
	return settings.PathArgs[tool.Name], settings.PathRoot
}
