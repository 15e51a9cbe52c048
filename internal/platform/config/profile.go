package config

// A Profile says how to run one maker's ACP agent.
type Profile struct {
	Name string `yaml:"name"`
	// Reports are the names that the agent gives itself.
	Reports []string     `yaml:"reports"`
	Modes   ProfileModes `yaml:"modes"`
	// Always is set if the agent asks because of how it is started.
	Always bool `yaml:"always_asks"`
}

// ProfileModes say when an agent asks before it acts.
type ProfileModes struct {
	// Asks are the modes in which it asks, the best first. In Alone it decides itself.
	Asks  []string `yaml:"asks"`
	Alone []string `yaml:"alone"`
	// Option is a config option, and Value the value of it that makes the agent ask.
	Option string `yaml:"option"`
	Value  string `yaml:"value"`
}

// ParseProfile reads a profile that is built into the program.
func ParseProfile(name string, data []byte) (p Profile, err error) {
	_, err = Layer{Scope: User, File: name + ".yaml"}.parseInto(string(data), &p)
	p.Name = name
	return p, err
}
