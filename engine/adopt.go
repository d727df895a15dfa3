package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/uuid"

	"github.com/kiln-project/kiln/engine/internal/resource"
	parsed "github.com/kiln-project/kiln/engine/internal/template/tree"
	"github.com/kiln-project/kiln/engine/internal/value"
	"github.com/kiln-project/kiln/internal/identity"
	"github.com/kiln-project/kiln/store"
)

// Adopt makes a stack of objects that exist already. data is an export in JSON or YAML,
// Kiln's or Heat's, which also supplies whatever the request leaves out. If it
// says "keep_ids": true, the stack and those nested in it keep their ids and names.
func (e *Engine) Adopt(ctx context.Context, caller identity.Caller, req Request, data []byte) (*Stack, error) {
	doc, err := parsed.Parse("adopt_stack_data", string(data))
	if err != nil {
		return nil, refuse(KindBadRequest, "Invalid adopt data: %v", err)
	}
	export := resource.Props{Values: doc.Root.Map()}
	if _, ok := export.Get("resources").(*value.Map); !ok {
		return nil, refuse(KindBadRequest, "Invalid adopt data: it has no map of resources")
	}
	req.fillFrom(export)
	id := uuid.NewString()
	if export.Bool("keep_ids") {
		if err := e.checkIDs(ctx, export, map[string]bool{}); err != nil {
			return nil, err
		}
		id = export.String("id")
	}
	c, err := e.checkCreate(ctx, caller, &req, id)
	if err != nil {
		return nil, err
	}
	for name, v := range c.def.Parameters.All() {
		if value.HasSecret(v) && value.Equal(v, value.Masked) {
			return nil, refuse(KindBadRequest, "the adopt data masks the hidden parameter %s: give its value with the request", name)
		}
	}
	op := operation{Token: req.Token, Adopted: value.Stored{Map: export.Map("resources").Values}, KeepIDs: export.Bool("keep_ids")}
	return e.establish(ctx, caller, c, func(o *owner, st *stack) error {
		o.move(st, store.Adopt, c.def, c.settings, op)
		return nil
	})
}

// fillFrom takes from an export what the request leaves out.
func (req *Request) fillFrom(export resource.Props) {
	if req.Template == "" && export.Has("template") {
		req.Template = string(value.JSON(export.Get("template")))
	}
	if req.Tags == nil {
		req.Tags = export.Strings("tags")
	}
	files := map[string]string{}
	for _, name := range export.Map("files").Values.Keys() {
		files[name] = export.Map("files").String(name)
	}
	req.Files = overlay(files, req.Files)
	req.baseEnvironment = export.Map("environment").Values
}

// checkIDs refuses stack ids that are malformed, given twice or in use.
func (e *Engine) checkIDs(ctx context.Context, export resource.Props, seen map[string]bool) error {
	id := export.String("id")
	if parsed, err := uuid.Parse(id); err != nil || parsed.String() != id || seen[id] {
		return refuse(KindBadRequest, "Invalid adopt data: %s is not a stack id of its own", value.Quote(id))
	}
	seen[id] = true
	if _, err := e.store.Stack(ctx, id); err == nil {
		return nameTaken(id)
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	for _, entry := range export.Map("resources").Values.All() {
		if nested := resource.PropsOf(entry); nested.Has("resources") {
			if err := errors.Join(checkName(nested.String("name")), e.checkIDs(ctx, nested, seen)); err != nil {
				return err
			}
		}
	}
	return nil
}

var tokenForm = regexp.MustCompile(`^[a-z2-7]{12}$`)

// adoption is one resource's entry in an export.
type adoption struct {
	resource.Props
	keepIDs bool
}

// adoptionOf returns the entry of a resource in a stack that is being adopted, or nil in any other operation.
func adoptionOf(st *stack, name string) *adoption {
	if st.Action != store.Adopt {
		return nil
	}
	return &adoption{resource.PropsOf(st.Op.Adopted.Map.Get(name)), st.Op.KeepIDs}
}

// prepare checks the entry, and keeps the token that the objects' names end in, where it is known.
func (a *adoption) prepare(d *decision, name string) error {
	if a.Values == nil {
		return fmt.Errorf("the adopt data has no entry for %s", name)
	}
	if token := a.String("token"); tokenForm.MatchString(token) && d.current == nil {
		d.token = token
	}
	return nil
}

// child makes a nested stack what the export says it is. A group cannot work
// that out itself, as its members' names were chosen at random.
func (a *adoption) child(child *resource.Child, site *nestingSite, props *value.Map) error {
	if !a.Has("resources") {
		return errors.New("the adopt data does not describe the nested stack")
	}
	if doc := a.Map("template").Values; child.Template != nil && doc != nil {
		child.Template, _ = hideMatches(doc, value.SecretTexts(props)).(*value.Map)
		child.Parameters = a.Map("environment").Map("parameters").Values
	}
	if a.keepIDs {
		site.at.id, site.at.name = a.String("id"), a.String("name")
	}
	return nil
}

// record gives a new row what the export says of it.
func (a *adoption) record(r *row) {
	r.Begun, r.PhysicalID = true, a.String("resource_id")
	r.Data.Map, r.Overrides.Map = a.Map("resource_data").Values, a.Map("overrides").Values
}
