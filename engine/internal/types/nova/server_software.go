package nova

import (
	"context"
	"errors"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/value"
)

func addSoftwareConfig(*resource.Type, *dialect) {}

func (m machine) setUpSoftware(context.Context) error {
	if m.want.String("user_data_format") == formatSoftwareConfig {
		return errors.New("the user data format SOFTWARE_CONFIG is not supported")
	}
	return nil
}

func (machine) publish(context.Context) error          { return nil }
func (machine) tearDownSoftware(context.Context) error { return nil }

func (machine) configText(_ context.Context, content string) (string, error) { return content, nil }

func (m machine) guestMetadata(context.Context) (*value.Map, error) { return m.Metadata, nil }
