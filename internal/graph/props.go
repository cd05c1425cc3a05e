package graph

// Props are the properties of a node or an edge. A value is a string, bool,
// int, int64, float64 or []string. A whole number may be read back as either
// int64 or float64, so use the accessors; they give zero for what is absent.
//
// The name "id", and names that start with "_", are the stores' own.
type Props map[string]any

// String returns a string property.
func (p Props) String(name string) string {
	value, _ := p[name].(string)
	return value
}

// Strings returns a list property.
func (p Props) Strings(name string) []string {
	value, _ := p[name].([]string)
	return value
}

// Bool returns a boolean property.
func (p Props) Bool(name string) bool {
	value, _ := p[name].(bool)
	return value
}

// Int returns a numeric property, without its fraction.
func (p Props) Int(name string) int64 {
	switch value := p[name].(type) {
	case int:
		return int64(value)
	case int64:
		return value
	case float64:
		return int64(value)
	}
	return 0
}

// Float returns a numeric property.
func (p Props) Float(name string) float64 {
	if value, ok := p[name].(float64); ok {
		return value
	}
	return float64(p.Int(name))
}

// Strings is for stores: it turns a decoded list into a property's value.
func Strings(list []any) []string {
	values := make([]string, len(list))
	for i, value := range list {
		values[i], _ = value.(string)
	}
	return values
}
