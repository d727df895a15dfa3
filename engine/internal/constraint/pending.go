package constraint

type custom string

func (custom) check(any) error             { return nil }
func (c custom) describe() (string, any)   { return "custom_constraint", string(c) }
func localCheck(string) func(string) error { return nil }
func newPattern(p string) rule             { return custom(p) }
