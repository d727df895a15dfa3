package gather

import (
	"encoding/json"

	"github.com/kiln-project/kiln/engine"
)

// flagsFile names the environment that Prefer adds.
const flagsFile = "--parameter"

// Prefer returns the values as a request's parameters, and makes them win over
// the environments. In a request it is the other way round, as in Heat, so
// those that an environment sets too go into one more environment.
func (b *Bundle) Prefer(values map[string]string) json.RawMessage {
	if len(values) == 0 {
		return nil
	}
	plain, contested := map[string]string{}, map[string]string{}
	set := b.environmentParameters()
	for name, text := range values {
		if set[name] {
			contested[name] = text
		} else {
			plain[name] = text
		}
	}
	if len(contested) > 0 {
		text, _ := json.Marshal(map[string]map[string]string{"parameters": contested}) // strings always marshal
		b.Files[flagsFile], b.Environments = string(text), append(b.Environments, flagsFile)
	}
	parameters, _ := json.Marshal(plain)
	return parameters
}

func (b *Bundle) environmentParameters() map[string]bool {
	set := map[string]bool{}
	for _, name := range b.Environments {
		for _, parameter := range engine.EnvironmentParameters(name, b.Files[name]) {
			set[parameter] = true
		}
	}
	return set
}
