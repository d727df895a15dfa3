// Package template reads templates and environments, and evaluates their functions. It does no I/O.
package template

import (
	"github.com/kiln-project/kiln/engine/internal/constraint"
	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// Template is a parsed template. It is immutable, so goroutines may share it.
type Template struct {
	File string
	// Version is the date of the format, with code names resolved.
	Version string
	// Description is "No description" when the template has none.
	Description string
	Parameters  []*Parameter
	// ParameterGroups is the section as it was written, or nil.
	ParameterGroups []any
	// Resources and Outputs hold all entries, whatever their conditions.
	Resources []*Resource
	Outputs   []*Output
}

// Parse reads YAML or JSON. After errors it returns what could be read; the
// template is nil only if the text is no template at all.
func Parse(file, text string) (*Template, diag.List) { return nil, nil }

// FromValue reads a generated template. Secret and Unknown leaves stay literals.
func FromValue(file string, doc *value.Map) (*Template, diag.List) { return nil, nil }

// IsHOT tells HOT from the CloudFormation formats.
func (t *Template) IsHOT() bool { return false }

// Document returns the template as data.
func (t *Template) Document() *value.Map { return nil }

// Parameter returns the parameter of that name, or nil.
func (t *Template) Parameter(name string) *Parameter { return nil }

// UnusedParameters warns of each parameter that nothing reads.
func (t *Template) UnusedParameters() diag.List { return nil }

// FileRef is a mention of another file.
type FileRef struct {
	Name string
	Pos  diag.Pos
	// Template is set for a nested template, and unset for get_file.
	Template bool
}

// FileRefs lists the files that a client must send along.
func (t *Template) FileRefs() []FileRef { return nil }

// FileRefs lists the templates that the registry names.
func (e *Environment) FileRefs() []FileRef { return nil }

// IsTemplateName reports whether a resource type names a template file.
func IsTemplateName(typeName string) bool { return false }

// ParameterType is the type of a parameter, as validation spells it.
type ParameterType string

// The parameter types.
const (
	String  ParameterType = "String"
	Number  ParameterType = "Number"
	Boolean ParameterType = "Boolean"
	List    ParameterType = "CommaDelimitedList"
	JSON    ParameterType = "Json"
)

// Parameter is the declaration of a parameter.
type Parameter struct {
	Name, Label, Description string
	Type                     ParameterType
	Hidden, Immutable        bool
	// Default is the default as it was written, or nil.
	Default     any
	Constraints []constraint.Constraint
	Pos         diag.Pos
}

// Expr is a value that may hold function calls.
type Expr interface{ expr() }

// Resource is what the template says of a resource, whatever the parameters.
type Resource struct {
	Name, Type   string
	Pos, TypePos diag.Pos
	// Each of these is nil if absent.
	Properties, Metadata, UpdatePolicy Expr
}

// Path returns "resources.NAME".
func (r *Resource) Path() string { return "" }

// Locate returns the nearest source position, and the dotted path, of a part
// of the resource: Locate("properties", "networks", 0, "port"). The section has
// its HOT spelling in any format; steps are strings, ints or int64s.
func (r *Resource) Locate(section string, path ...any) (diag.Pos, string) { return r.Pos, "" }

// Definition is a resource under one set of parameters.
type Definition struct {
	*Resource
	// DeletionPolicy is "Delete", "Retain" or "Snapshot".
	DeletionPolicy string
	ExternalID     string
	// DependsOn holds explicit and implied dependencies, once each; all are in the stack.
	DependsOn []string
	// Undecided is set when the condition hangs on an Unknown, so the resource may not exist.
	Undecided bool
}

// Output is an output. In a Stack, one whose condition is false has a nil Value.
type Output struct {
	Name string
	// Description is "No description given" when the output has none.
	Description string
	Value       Expr
	Pos         diag.Pos
}

// Inputs is all that a template needs to become a stack.
type Inputs struct {
	// Parameters beat those of Env, and may hold Secret and Unknown. Null counts as not given.
	Parameters *value.Map
	// Env gives parameters and parameter_defaults. It may be nil.
	Env   *Environment
	Files map[string]string
	// The pseudo-parameters. An empty one is Unknown.
	StackName, StackID, ProjectID string
	// Facade answers resource_facade: metadata, deletion_policy and update_policy.
	Facade *value.Map
	// AllowMissing is for the validate route: a parameter with no value is
	// Unknown, and a wrong value is only a warning.
	AllowMissing bool
}

// Stack is a template bound to its inputs. It is immutable.
type Stack struct {
	Template *Template
	// Parameters holds the coerced value of each declared parameter; hidden ones are Secret.
	Parameters *value.Map
	// Resources holds those whose condition is not false, in order.
	Resources []*Definition
	Outputs   []*Output
}

// Bind checks parameters, decides conditions, finds dependencies and reports
// the mistakes that show without evaluating. The stack is never nil.
func Bind(t *Template, in Inputs) (*Stack, diag.List) { return nil, nil }

// Resource returns the definition of that name, or nil.
func (s *Stack) Resource(name string) *Definition { return nil }

// Output returns the output of that name, or nil.
func (s *Stack) Output(name string) *Output { return nil }

// ShownParameters returns parameters and pseudo-parameters as text, with secrets masked.
func (s *Stack) ShownParameters() map[string]string { return nil }

// DescribeParameters returns the Parameters of the validate route.
func (s *Stack) DescribeParameters() *value.Map { return nil }

// ChangedImmutables reports the immutable parameters whose values differ from an earlier Stack.Parameters.
func (s *Stack) ChangedImmutables(before *value.Map) diag.List { return nil }

// RemoteCheck is a parameter value that only the cloud can judge.
type RemoteCheck struct {
	Parameter string
	// Constraint is a name such as nova.flavor, and Description the template's words for it.
	Constraint, Description string
	// Value is known, may be Secret, and is one item of a list parameter.
	Value any
	Pos   diag.Pos
	Path  string
}

// RemoteChecks lists what to ask the cloud about.
func (s *Stack) RemoteChecks() []RemoteCheck { return nil }

// AttrRef is one use of a resource's attribute.
type AttrRef struct {
	// Name is empty for a get_attr that asks for all attributes.
	Name string
	// Path may hold Unknown steps.
	Path []any
	Pos  diag.Pos
	// Where is the dotted path of the call.
	Where string
	// InOutput tells a use in an output from one in a resource.
	InOutput bool
}

// AttributeRefs lists the uses of a resource's attributes in this stack.
func (s *Stack) AttributeRefs(resource string) []AttrRef { return nil }

// Scope answers what a template cannot know by itself. It is asked only about
// resources of the stack, and may answer Unknown.
type Scope interface {
	Ref(resource string) (any, error)
	// Attribute selects the path too, usually with Select. The path is known and unmarked.
	Attribute(resource, name string, path []any) (any, error)
	Attributes(resource string) (any, error)
	AvailabilityZones() (any, error)
}

// Unbuilt is the scope in which no resource exists yet: every answer is Unknown.
type Unbuilt struct{}

// Ref answers Unknown.
func (Unbuilt) Ref(string) (any, error) { return value.Unknown{}, nil }

// Attribute answers Unknown.
func (Unbuilt) Attribute(string, string, []any) (any, error) { return value.Unknown{}, nil }

// Attributes answers Unknown.
func (Unbuilt) Attributes(string) (any, error) { return value.Unknown{}, nil }

// AvailabilityZones answers Unknown.
func (Unbuilt) AvailabilityZones() (any, error) { return value.Unknown{}, nil }

// Eval computes e; a nil e gives nil. The error is the first that the scope
// returned, as it is, or else a diag.List of all calls that failed.
// A whole map or list can come back as one Secret or Unknown.
func (s *Stack) Eval(e Expr, scope Scope) (any, error) { return nil, nil }

// Check is Eval for validation. A call that fails gives Unknown, and a
// diagnostic unless Bind has reported it. That is a warning where Heat would
// accept the template: outside properties, and under AllowMissing.
func (s *Stack) Check(e Expr, scope Scope) (any, diag.List) { return nil, nil }

// Select follows a get_attr path into v. A dead end gives nil.
func Select(v any, path []any) any { return nil }

// Version is an entry of /template_versions.
type Version struct {
	// ID is "heat_template_version.2016-10-14", and Type "hot" or "cfn".
	ID, Type string
	Aliases  []string
}

// Function is an entry of a version's list of functions.
type Function struct{ Name, Description string }

// Versions lists the template formats.
func Versions() []Version { return nil }

// Functions lists the functions of a version, given by its ID or an alias.
func Functions(version string, withConditions bool) ([]Function, bool) { return nil, false }

// Environment is immutable. Its methods take a nil *Environment as empty.
type Environment struct {
	Parameters, ParameterDefaults *value.Map
	EncryptedParamNames           []string
}

// ParseEnvironment reads YAML or JSON; empty text is an empty environment. The result is never nil.
func ParseEnvironment(file, text string) (*Environment, diag.List) { return nil, nil }

// EnvironmentFromValue is the inverse of Document.
func EnvironmentFromValue(doc *value.Map) (*Environment, diag.List) { return nil, nil }

// RequestEnvironment makes the environment of a request from its environment
// (as text), parameters, environment_files and files. As in Heat, listed files
// displace the inline environment and beat the parameters. t may be nil.
func RequestEnvironment(t *Template, inline string, parameters *value.Map, names []string, files map[string]string) (*Environment, diag.List) {
	return nil, nil
}

// MergeEnvironments lays each of layers over request, by their merge strategies.
// The types of merged parameters come from t, or else from the templates in files.
func MergeEnvironments(t *Template, request *Environment, layers []*Environment, files map[string]string) (*Environment, diag.List) {
	return nil, nil
}

// Builtin returns the aliases that every stack has.
func Builtin() *Environment { return nil }

// WithParameters returns e with these parameters laid over its own.
func (e *Environment) WithParameters(parameters *value.Map) *Environment { return e }

// Patch returns e without the cleared parameters and with newer laid over it.
func (e *Environment) Patch(newer *Environment, cleared []string) *Environment { return e }

// Declared returns e without the parameters that t does not declare. A PATCH
// that brings a new template applies it to the old environment.
func (e *Environment) Declared(t *Template) *Environment { return e }

// Document returns the environment as data, marks included.
func (e *Environment) Document() *value.Map { return nil }

// Over returns e with the registry and parameter_defaults of global beneath its
// own. Document leaves out what is beneath.
func (e *Environment) Over(global *Environment) *Environment { return e }

// Target is what implements a resource: a built-in Type or a template File, never both.
type Target struct{ Type, File string }

// Resolve follows the registry from a resource's type to its implementation.
// The error is a diag.Diagnostic with no position; that of an unknown type has
// Kind "" and wraps nothing, and Target.Type then holds the name that is unknown.
func (e *Environment) Resolve(resourceName, typeName string, known func(string) bool) (Target, error) {
	return Target{}, nil
}

// TypeNames lists the exact type names that the registry maps.
func (e *Environment) TypeNames() []string { return nil }

// Child returns what the nested stack of a resource inherits: no parameters,
// and no mapping of typeName to its template. It is e itself if nothing differs.
func (e *Environment) Child(resourceName, typeName string) *Environment { return e }

// Hooks lists the hooks set on a resource: pre-create, post-update.
func (e *Environment) Hooks(resourceName string) []string { return nil }

// RestrictedActions lists which of update and replace a resource must not undergo.
func (e *Environment) RestrictedActions(resourceName string) []string { return nil }
