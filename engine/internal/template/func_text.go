package template

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/crypto/blake2s"
	"golang.org/x/crypto/md4"       //nolint:staticcheck // templates name it
	"golang.org/x/crypto/ripemd160" //nolint:staticcheck // templates name it
	"golang.org/x/text/encoding/charmap"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// searchedPerByte is how many bytes a function may search for one byte of its budget.
const searchedPerByte = 16

// join checks the size of the result before it makes it.
func (e *evaluator) join(pieces []string, delimiter string) (any, error) {
	size := 0
	for _, piece := range pieces {
		size += len(piece) + len(delimiter)
	}
	if err := e.spend(size); err != nil {
		return nil, err
	}
	return strings.Join(pieces, delimiter), nil
}

// embed writes a list or map into text, which versions before 2015-10-15 cannot.
func (e *evaluator) embed(what string, v any) (string, error) {
	if e.Template.format < liberty {
		return "", fmt.Errorf("%s cannot be %s in this version of the template", what, value.Kind(v))
	}
	return DumpJSON(v, true), nil
}

func checkJoin(c compiler, use *call) error {
	count := len(use.node.List())
	if count > 2 && c.format < liberty {
		return fmt.Errorf("list_join takes only one list before %s %s", hotHeader, spellings[liberty].date)
	}
	return listOf(2, many)(c, use)
}

func applyJoin(e *evaluator, c *call, args any) (any, error) {
	list, err := c.items(args, 1, many)
	if err != nil {
		return nil, err
	}
	delimiter, ok := list[0].(string)
	if !ok {
		return nil, mustBe("the delimiter", "a string", list[0])
	}
	var pieces []string
	for _, arg := range list[1:] {
		if arg == nil || isUnknown(arg) || e.Template.format >= liberty && !Truthy(arg) {
			continue
		}
		if _, ok := arg.([]any); !ok {
			return nil, mustBe("what is joined", "a list", arg)
		}
		for _, item := range asList(arg) {
			piece, isText := item.(string)
			if isCollection(item) {
				piece, err = e.embed("an item to join", item)
			} else if !isText && item != nil && !isUnknown(item) {
				err = mustBe("an item to join", "a string", item)
			}
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, piece)
		}
	}
	if value.HasUnknown(args) {
		return nil, errNotYet
	}
	return e.join(pieces, delimiter)
}

// strictness is what a member of the str_replace family asks of its params.
type strictness uint8

const (
	anyParams strictness = iota
	usedParams
	filledParams
)

func checkReplace(_ compiler, c *call) error {
	if !c.node.Map().Has("template") || c.node.Get("params").Map() == nil {
		return c.usage()
	}
	return nil
}

func replacing(demand strictness) func(*evaluator, *call, any) (any, error) {
	return func(e *evaluator, _ *call, args any) (any, error) {
		return e.replace(asMap(args).Get("template"), asMap(args).Get("params"), demand)
	}
}

// replace puts in the longest keys first, and never looks inside what it has put in.
func (e *evaluator) replace(template, params any, demand strictness) (any, error) {
	text, ok := template.(string)
	if !ok {
		return nil, mustBe("the template", "a string", template)
	}
	values, ok := params.(*value.Map)
	if !ok {
		return nil, mustBe("the params", "a map", params)
	}
	keys := slices.SortedFunc(slices.Values(values.Keys()), func(a, b string) int {
		return cmp.Or(utf8.RuneCountInString(b)-utf8.RuneCountInString(a), strings.Compare(a, b))
	})
	pieces := []string{text}
	var unused []any
	for _, key := range keys {
		replacement, err := e.replacement(key, values.Get(key), demand)
		if err != nil {
			return nil, err
		}
		before := len(pieces)
		if pieces, err = e.cutAround(pieces, key, replacement); err != nil {
			return nil, err
		}
		if len(pieces) == before {
			unused = append(unused, key)
		}
	}
	if demand >= usedParams && unused != nil {
		return nil, fmt.Errorf("the template does not hold the params %s", e.quote(unused))
	}
	if value.HasUnknown(values) {
		return nil, errNotYet
	}
	return e.join(pieces, "")
}

func (e *evaluator) replacement(key string, v any, demand strictness) (string, error) {
	switch {
	case key == "":
		return "", errors.New("a key of the params is empty")
	case demand == filledParams && (v == nil || v == "" || isCollection(v) && !Truthy(v)):
		return "", fmt.Errorf("the param %s has no value", e.quote(key))
	case v == nil:
		return "", nil
	case isCollection(v):
		return e.embed("a param", v)
	}
	return Text(v), nil
}

// cutAround replaces key in the even pieces, which are what is left of the template. The odd ones are replacements.
func (e *evaluator) cutAround(pieces []string, key, replacement string) ([]string, error) {
	found, searched := 0, 0
	for i := 0; i < len(pieces); i += 2 {
		found += strings.Count(pieces[i], key)
		searched += len(pieces[i])
	}
	if err := e.spend(searched/searchedPerByte + len(pieces) + found*valueCost); err != nil || found == 0 {
		return pieces, err
	}
	cut := make([]string, 0, len(pieces)+2*found)
	for i, piece := range pieces {
		for i%2 == 0 {
			before, after, ok := strings.Cut(piece, key)
			if !ok {
				break
			}
			cut, piece = append(cut, before, replacement), after
		}
		cut = append(cut, piece)
	}
	return cut, nil
}

func checkSplit(c compiler, use *call) error {
	if _, isText := use.node.Value.(string); isText || use.node.Map() != nil && !c.isCall(use.node.Value) {
		return use.usage()
	}
	return nil
}

func applySplit(e *evaluator, c *call, args any) (any, error) {
	list, err := c.items(args, 2, many)
	if err != nil || list[1] == nil {
		return nil, err
	}
	text, ok := list[1].(string)
	if !ok {
		return nil, mustBe("what is split", "a string", list[1])
	}
	delimiter, _ := list[0].(string)
	if delimiter == "" && list[0] != nil {
		return nil, errors.New("the delimiter must be a string that is not empty")
	}
	if err := e.spend(valueCost * strings.Count(text, cmp.Or(delimiter, " "))); err != nil {
		return nil, err
	}
	var pieces []string
	if delimiter == "" {
		pieces = strings.Fields(text)
	} else {
		pieces = strings.Split(text, delimiter)
	}
	if len(list) == 2 {
		return value.Of(pieces), nil
	}
	index, ok := wholeNumber(list[2])
	if !ok {
		return nil, fmt.Errorf("the index must be a whole number, not %s", e.quote(list[2]))
	}
	piece, ok := itemAt(pieces, index)
	if !ok {
		return nil, fmt.Errorf("the index %s is out of range; the last is %s", e.quote(index), e.quote(int64(len(pieces)-1)))
	}
	return piece, nil
}

var digests = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New,
	"sha384": sha512.New384, "sha512": sha512.New, "sha512_224": sha512.New512_224, "sha512_256": sha512.New512_256,
	"md4": md4.New, "ripemd160": ripemd160.New,
	"sha3_224": func() hash.Hash { return sha3.New224() },
	"sha3_256": func() hash.Hash { return sha3.New256() },
	"sha3_384": func() hash.Hash { return sha3.New384() },
	"sha3_512": func() hash.Hash { return sha3.New512() },
	"blake2b":  func() hash.Hash { h, _ := blake2b.New512(nil); return h }, // only a key can be wrong
	"blake2s":  func() hash.Hash { h, _ := blake2s.New256(nil); return h },
}

// applyDigest hashes Latin-1 bytes, as Heat does; another encoding would change digests that stacks depend on.
func applyDigest(e *evaluator, c *call, args any) (any, error) {
	pair, err := c.items(args, 2, 2)
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(Text(pair[0]))
	newHash, ok := digests[name]
	if !ok {
		names := slices.Sorted(maps.Keys(digests))
		return nil, diag.Diagnostic{
			Message:    fmt.Sprintf("the algorithm %s is not one of %s", e.quote(pair[0]), strings.Join(names, ", ")),
			Suggestion: e.nearest(name, names),
		}
	}
	text, ok := pair[1].(string)
	if !ok {
		return nil, mustBe("what is hashed", "a string", pair[1])
	}
	latin1, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(text))
	if err != nil {
		return nil, errors.New("the string may hold only Latin-1 characters")
	}
	h := newHash()
	h.Write(latin1)
	return hex.EncodeToString(h.Sum(nil)), nil
}
