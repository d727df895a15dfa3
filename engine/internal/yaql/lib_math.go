package yaql

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
)

func mathFunctions() []builtin {
	bitwise := func(op func(z, x, y *big.Int) *big.Int) func(*call) any {
		return func(c *call) any { return c.integer(op(new(big.Int), widen(c.args[0]), widen(c.args[1]))) }
	}
	return []builtin{
		{asFunction, "abs(op number)", func(c *call) any {
			if f, ok := c.args[0].(float64); ok {
				return math.Abs(f)
			}
			return c.integer(new(big.Int).Abs(widen(c.args[0])))
		}},
		{asFunction, "sign(num number)", func(c *call) any {
			order, _ := compareNumbers(c.args[0], int64(0))
			return int64(order)
		}},
		{asFunction, "max(a, b)", func(c *call) any { return c.larger(c.args[0], c.args[1]) }},
		{asFunction, "min(a, b)", func(c *call) any { return c.smaller(c.args[0], c.args[1]) }},
		{asFunction, "int(value null|boolean|number|string)", convertToInt},
		{asFunction, "float(value null|boolean|number|string)", convertToFloat},
		{asFunction, "hex(num integer)", func(c *call) any { return c.keep(fmt.Sprintf("%#x", widen(c.args[0]))) }},
		{asFunction, "pow(a number, b number, c number|null = null)", power},
		{asFunction, "round(number number, ndigits integer = 0)", round},
		{asFunction, "random()", func(*call) any { return rand.Float64() }},
		{asFunction, "random(from integer, to integer)", func(c *call) any {
			from := boolToInt(c.args[0])
			width, ok := c.arithmetic("-", boolToInt(c.args[1]), from).(int64)
			if !ok || width < 0 {
				panic(c.errorf("random() needs from <= to, and less than 2^63 between them"))
			}
			return c.arithmetic("+", from, int64(rand.Uint64N(uint64(width)+1)))
		}},
		{asFunction, "bitwiseAnd(left integer, right integer)", bitwise((*big.Int).And)},
		{asFunction, "bitwiseOr(left integer, right integer)", bitwise((*big.Int).Or)},
		{asFunction, "bitwiseXor(left integer, right integer)", bitwise((*big.Int).Xor)},
		{asFunction, "bitwiseNot(arg integer)", func(c *call) any { return c.integer(new(big.Int).Not(widen(c.args[0]))) }},
		{asFunction, "shiftBitsLeft(value integer, bitsNumber integer)", func(c *call) any {
			return c.integer(new(big.Int).Lsh(widen(c.args[0]), uint(min(c.count(1), maxIntBits+1))))
		}},
		{asFunction, "shiftBitsRight(value integer, bitsNumber integer)", func(c *call) any {
			return c.integer(new(big.Int).Rsh(widen(c.args[0]), uint(c.count(1))))
		}},
	}
}

func (m *machine) larger(a, b any) any {
	if m.holds(">", b, a) {
		return b
	}
	return a
}

func (m *machine) smaller(a, b any) any {
	if m.holds(">", b, a) {
		return a
	}
	return b
}

// numeral drops the spaces around a number and the underscores between its
// digits. It returns "" for text that cannot be a number within the limits.
func (m *machine) numeral(text string) string {
	text = strings.TrimSpace(text)
	if len(text) > maxIntBits || strings.ContainsAny(text, "xX") {
		return ""
	}
	m.step(len(text))
	for i, r := range text {
		if r == '_' && (i == 0 || i == len(text)-1 || !isDigit(rune(text[i-1])) || !isDigit(rune(text[i+1]))) {
			return ""
		}
	}
	return strings.ReplaceAll(text, "_", "")
}

func convertToInt(c *call) any {
	switch v := c.args[0].(type) {
	case nil:
		return int64(0)
	case float64:
		return c.truncate(v)
	case string:
		n, ok := new(big.Int).SetString(c.numeral(v), 10)
		if !ok {
			panic(c.errorf("int() was given a string that is not a whole number"))
		}
		return c.integer(n)
	}
	return boolToInt(c.args[0])
}

func convertToFloat(c *call) any {
	switch v := c.args[0].(type) {
	case nil:
		return 0.0
	case string:
		f, err := strconv.ParseFloat(c.numeral(v), 64)
		if errors.Is(err, strconv.ErrSyntax) {
			panic(c.errorf("float() was given a string that is not a number"))
		}
		return f
	}
	return c.toFloat(boolToInt(c.args[0]))
}

func power(c *call) any {
	base, exponent, modulus := c.args[0], c.args[1], c.args[2]
	integers := kindOf(base)|kindOf(exponent) == kindInt
	if modulus != nil {
		if !integers || kindOf(modulus) != kindInt || !truth(modulus) {
			panic(c.errorf("pow() with a modulus takes whole numbers, and the modulus must not be 0"))
		}
		return c.modularPower(widen(base), widen(exponent), widen(modulus))
	}
	if integers && widen(exponent).Sign() >= 0 {
		x, y := widen(base), widen(exponent)
		c.checkBits(int(min(int64(x.BitLen()-1)*int64(toIndex(y)), math.MaxInt32)))
		c.step(y.BitLen())
		return c.integer(new(big.Int).Exp(x, y, nil))
	}
	x, y := c.toFloat(base), c.toFloat(exponent)
	result := math.Pow(x, y)
	if !isFinite(result) && isFinite(x) && isFinite(y) {
		panic(c.errorf("the result of pow() is not a finite real number"))
	}
	return result
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

func (m *machine) modularPower(base, exponent, modulus *big.Int) any {
	words := 1 + max(base.BitLen(), modulus.BitLen())/64
	m.step((exponent.BitLen() + 64) * (1 + words*words/16))
	size := new(big.Int).Abs(modulus)
	result := new(big.Int).Exp(new(big.Int).Mod(base, size), exponent, size)
	if result == nil {
		panic(m.errorf("the base of pow() has no inverse for that modulus"))
	}
	_, result = floorDivide(result, modulus)
	return m.integer(result)
}

// round goes to the even neighbour on a tie, and keeps the type of the number.
func round(c *call) any {
	f, isFloat := c.args[0].(float64)
	digits := max(-maxIntBits/3, min(c.int(1), 400)) // no number has digits beyond these
	if !isFinite(f) || !isFloat && digits >= 0 {
		return c.args[0]
	}
	c.step(max(digits, -digits))
	scale, _ := new(big.Rat).SetString("1e" + strconv.Itoa(digits))
	r := c.rational(c.args[0])
	r.SetInt(roundToEven(r.Mul(r, scale))).Quo(r, scale)
	if !isFloat {
		return c.integer(r.Num())
	}
	rounded, _ := r.Float64()
	return math.Copysign(rounded, f)
}
