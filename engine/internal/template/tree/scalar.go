package tree

import (
	"encoding/base64"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/kiln-project/kiln/engine/internal/value"
)

// The numbers of YAML 1.1, which Heat reads and the YAML library does not.
var (
	integerSyntax = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)$`)
	})
	floatSyntax = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*)$`)
	})
)

// StaysText reports whether text, written in YAML 1.1 without quotes, is neither a number, a boolean nor null.
func StaysText(text string) bool {
	_, isText := plainScalar(text).(string)
	return isText
}

// plainScalar gives unquoted text its type. Dates stay text, as they do in Heat.
func plainScalar(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	if strings.IndexByte("0123456789+-.", text[0]) < 0 {
		return text
	}
	if n, ok := integer(text); ok {
		return n
	}
	if floatSyntax().MatchString(text) {
		return sexagesimal(strings.ReplaceAll(text, "_", ""))
	}
	return text
}

func integer(text string) (any, bool) {
	if !integerSyntax().MatchString(text) {
		return nil, false
	}
	text = strings.ReplaceAll(text, "_", "")
	if strings.Contains(text, ":") {
		text = strconv.FormatFloat(sexagesimal(text), 'f', 0, 64)
	}
	return value.ParseInt(text, 0)
}

// sexagesimal reads 1:30.5 as 90.5, and a number with no colon as itself.
func sexagesimal(text string) float64 {
	total := 0.0
	for digit := range strings.SplitSeq(strings.TrimLeft(text, "+-"), ":") {
		f, _ := strconv.ParseFloat(digit, 64) // the syntax has been checked
		total = total*60 + f
	}
	if text[0] == '-' {
		return -total
	}
	return total
}

// taggedScalar reads text that has one of YAML's own tags.
func taggedScalar(tag, text string) (any, bool) {
	switch tag {
	case "!!str", "!!timestamp":
		return text, true
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		return string(data), err == nil && utf8.Valid(data)
	case "!!null":
		return nil, true
	case "!!bool":
		b, ok := plainScalar(strings.ToLower(text)).(bool)
		return b, ok
	case "!!int":
		return integer(text)
	case "!!float":
		n, ok := value.ToNumber(text)
		if !ok {
			n, ok = value.ToNumber(plainScalar(text))
		}
		return value.Float(n), ok
	}
	return nil, false
}
