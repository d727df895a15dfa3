package yaql

import (
	"cmp"
	"math"
	"math/big"
)

// narrow returns n as an int64 where it fits, so that each integer has one form.
func narrow(n *big.Int) any {
	if n.IsInt64() {
		return n.Int64()
	}
	return n
}

// integer checks a new integer against the limits and narrows it.
func (m *machine) integer(n *big.Int) any {
	m.checkBits(n.BitLen())
	m.step(2 + n.BitLen()/64)
	if !n.IsInt64() {
		m.allocate(itemBytes + n.BitLen()/4)
	}
	return narrow(n)
}

func (m *machine) checkBits(bits int) {
	if bits > maxIntBits {
		m.exceed("%d bits in an integer", maxIntBits)
	}
}

// widen takes an integer or a boolean. The result must not be changed.
func widen(v any) *big.Int {
	if n, ok := v.(*big.Int); ok {
		return n
	}
	return big.NewInt(boolToInt(v).(int64))
}

// boolToInt leaves other values as they are.
func boolToInt(v any) any {
	switch v {
	case true:
		return int64(1)
	case false:
		return int64(0)
	}
	return v
}

// toIndex turns an integer or a boolean into a position or a count. It clamps
// far beyond any size within the limits, so that adding two cannot overflow.
func toIndex(v any) int {
	const far = 1 << 29
	return int(max(-far, min(far, approximate(boolToInt(v)))))
}

// approximate returns the float nearest to a number.
func approximate(v any) float64 {
	switch v := v.(type) {
	case int64:
		return float64(v)
	case *big.Int:
		f, _ := v.Float64()
		return f
	}
	return v.(float64)
}

func (m *machine) toFloat(v any) float64 {
	f := approximate(v)
	if math.IsInf(f, 0) && kindOf(v) == kindInt {
		panic(m.errorf("the integer is too large for a float"))
	}
	return f
}

func (m *machine) truncate(f float64) any {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		panic(m.errorf("the float is not finite"))
	}
	n, _ := big.NewFloat(f).Int(nil)
	return m.integer(n)
}

// bothSmall picks out the usual case: integers whose sum cannot overflow.
func bothSmall(a, b any) (x, y int64, ok bool) {
	x, okA := a.(int64)
	y, okB := b.(int64)
	return x, y, okA && okB && min(x, y) > -1<<62 && max(x, y) < 1<<62
}

// compareNumbers is exact, even between a large integer and a float.
func compareNumbers(a, b any) (order int, ordered bool) {
	if x, y, ok := bothSmall(a, b); ok {
		return cmp.Compare(x, y), true
	}
	if kindOf(a)|kindOf(b) == kindInt {
		return widen(a).Cmp(widen(b)), true
	}
	x, y := approximate(a), approximate(b)
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return 0, false
	case x != y || math.Abs(x) < 1<<53:
		return cmp.Compare(x, y), true
	}
	return exactly(a).Cmp(exactly(b)), true
}

func exactly(v any) *big.Float {
	if f, ok := v.(float64); ok {
		return big.NewFloat(f)
	}
	return new(big.Float).SetInt(widen(v))
}

// arithmetic applies +, -, *, / or mod to numbers. As in Python, dividing
// integers rounds down and a remainder has the sign of the divisor.
func (m *machine) arithmetic(op string, a, b any) any {
	if (op == "/" || op == "mod") && !truth(b) {
		panic(m.errorf("division by zero"))
	}
	if (kindOf(a)|kindOf(b))&kindFloat != 0 {
		return floatArithmetic(op, m.toFloat(a), m.toFloat(b))
	}
	if x, y, ok := bothSmall(a, b); ok && op == "+" {
		return x + y
	}
	x, y, result := widen(a), widen(b), new(big.Int)
	m.step((x.BitLen() + y.BitLen()) / 128)
	switch op {
	case "+":
		result.Add(x, y)
	case "-":
		result.Sub(x, y)
	case "*":
		result.Mul(x, y)
	case "/":
		result, _ = floorDivide(x, y)
	default:
		_, result = floorDivide(x, y)
	}
	return m.integer(result)
}

func floorDivide(x, y *big.Int) (quotient, remainder *big.Int) {
	quotient, remainder = new(big.Int).QuoRem(x, y, new(big.Int))
	if remainder.Sign()*y.Sign() < 0 {
		quotient.Sub(quotient, big.NewInt(1))
		remainder.Add(remainder, y)
	}
	return quotient, remainder
}

func floatArithmetic(op string, x, y float64) float64 {
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	}
	remainder := math.Mod(x, y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		remainder += y
	}
	return math.Copysign(remainder, y)
}

// roundToEven returns the integer nearest to r, and the even one of two.
func roundToEven(r *big.Rat) *big.Int {
	quotient, remainder := floorDivide(r.Num(), r.Denom())
	if half := remainder.Lsh(remainder, 1).Cmp(r.Denom()); half > 0 || half == 0 && quotient.Bit(0) == 1 {
		quotient.Add(quotient, big.NewInt(1))
	}
	return quotient
}

// rational returns a finite number exactly.
func (m *machine) rational(v any) *big.Rat {
	m.step(50)
	f, isFloat := v.(float64)
	if !isFloat {
		return new(big.Rat).SetInt(widen(v))
	}
	r := new(big.Rat).SetFloat64(f)
	if r == nil {
		panic(m.errorf("the float is not finite"))
	}
	return r
}
