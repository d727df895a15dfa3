package yaql

import (
	"fmt"
	"math/big"
	"time"
)

// timespan counts microseconds, since a time.Duration cannot span the years 1 to 9999.
type timespan int64

const (
	millisecond timespan = 1000
	second               = 1000 * millisecond
	minute               = 60 * second
	hour                 = 60 * minute
	day                  = 24 * hour

	maxTimespan = 10_000_000 * day // so that adding two cannot overflow
)

func dateFunctions() []builtin {
	return []builtin{
		{asFunction, "now(offset timespan|null = null)", func(c *call) any {
			return time.Now().Truncate(time.Microsecond).In(c.zone(c.args[0]))
		}},
		{asFunction, "utctz()", func(*call) any { return timespan(0) }},
		{asFunction, "localtz()", func(*call) any { return offsetOf(time.Now()) }},
		{asFunction, "datetime(string string, format string|null = null)", func(c *call) any {
			if c.flag(1) {
				return c.strptime(c.text(0), c.text(1))
			}
			return c.guessDatetime(c.text(0))
		}},
		{asFunction, "datetime(timestamp number, offset timespan = none)", func(c *call) any {
			return c.shifted(time.Unix(0, 0).In(c.zone(c.args[1])), c.scaled(second, c.rational(c.args[0])))
		}},
		{
			asFunction, "datetime(year integer, month integer, day integer, hour integer = 0, minute integer = 0, " +
				"second integer = 0, microsecond integer = 0, offset timespan = none)",
			func(c *call) any { return c.datetime(dateFields{}.with(c.args), c.zone(c.args[7])) },
		},
		{
			asMethod, "replace(dt datetime, year integer|null = null, month integer|null = null, day integer|null = null, " +
				"hour integer|null = null, minute integer|null = null, second integer|null = null, " +
				"microsecond integer|null = null, offset timespan|null = null)",
			func(c *call) any {
				t := c.args[0].(time.Time)
				zone := t.Location()
				if c.args[8] != nil {
					zone = c.zone(c.args[8])
				}
				return c.datetime(fieldsOf(t).with(c.args[1:]), zone)
			},
		},
		{asMethod, "format(dt datetime, format string)", func(c *call) any { return c.strftime(c.args[0].(time.Time), c.text(1)) }},
		{
			asFunction, "timespan(days integer = 0, hours integer = 0, minutes integer = 0, seconds integer = 0, " +
				"milliseconds integer = 0, microseconds integer = 0)",
			func(c *call) any {
				total := new(big.Int)
				for i, unit := range []timespan{day, hour, minute, second, millisecond, 1} {
					total.Add(total, new(big.Int).Mul(widen(c.args[i]), big.NewInt(int64(unit))))
				}
				return c.timespan(total)
			},
		},
	}
}

// dateFields holds year, month, day, hour, minute, second and microsecond.
type dateFields [7]int

const (
	fieldYear = iota
	fieldMonth
	fieldDay
	fieldHour
	fieldMinute
	fieldSecond
	fieldMicrosecond
)

func fieldsOf(t time.Time) dateFields {
	return dateFields{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / 1000}
}

// with replaces the fields whose arguments are not null.
func (f dateFields) with(args []any) dateFields {
	for i := range f {
		if args[i] != nil {
			f[i] = toIndex(args[i])
		}
	}
	return f
}

func (m *machine) datetime(f dateFields, zone *time.Location) time.Time {
	t := time.Date(f[fieldYear], time.Month(f[fieldMonth]), f[fieldDay],
		f[fieldHour], f[fieldMinute], f[fieldSecond], f[fieldMicrosecond]*1000, zone)
	if fieldsOf(t) != f {
		panic(m.errorf("there is no such date or time"))
	}
	return m.shifted(t, 0)
}

func (m *machine) shifted(t time.Time, by timespan) time.Time {
	t = time.UnixMicro(t.UnixMicro() + int64(by)).In(t.Location())
	if t.Year() < 1 || t.Year() > 9999 {
		panic(m.errorf("a datetime must lie in the years 1 to 9999"))
	}
	return t
}

// zone takes an offset from UTC, or anything else for UTC itself.
func (m *machine) zone(offset any) *time.Location {
	span, _ := offset.(timespan)
	if span <= -day || span >= day {
		panic(m.errorf("an offset must be less than a day"))
	}
	if span == 0 {
		return time.UTC
	}
	m.allocate(objectBytes)
	return time.FixedZone("", int(span/second))
}

func offsetOf(t time.Time) timespan {
	_, seconds := t.Zone()
	return timespan(seconds) * second
}

func (m *machine) timespan(microseconds *big.Int) timespan {
	if microseconds.CmpAbs(big.NewInt(int64(maxTimespan))) > 0 {
		panic(m.errorf("a timespan is limited to %d days", int64(maxTimespan/day)))
	}
	return timespan(microseconds.Int64())
}

func (m *machine) scaled(span timespan, factor *big.Rat) timespan {
	return m.timespan(roundToEven(factor.Mul(factor, big.NewRat(int64(span), 1))))
}

// dateArithmetic returns nil for operands that the operator does not take.
func (m *machine) dateArithmetic(op string, a, b any) any {
	if op == "+" && kindOf(b) == kindDatetime || op == "*" && kindOf(b) == kindTimespan {
		a, b = b, a
	}
	x, _ := a.(timespan)
	y, _ := b.(timespan)
	if op == "-" {
		y = -y
	}
	switch ka, kb, sum := kindOf(a), kindOf(b), op == "+" || op == "-"; {
	case sum && ka == kindDatetime && kb == kindTimespan:
		return m.shifted(a.(time.Time), y)
	case op == "-" && ka|kb == kindDatetime:
		return timespan(a.(time.Time).UnixMicro() - b.(time.Time).UnixMicro())
	case sum && ka|kb == kindTimespan:
		return m.timespan(big.NewInt(int64(x + y)))
	case op == "/" && ka|kb == kindTimespan:
		return m.arithmetic("/", float64(x), float64(y))
	case op == "*" && ka == kindTimespan && kb&kindNumber != 0:
		return m.scaled(x, m.rational(b))
	case op == "/" && ka == kindTimespan && kb&kindNumber != 0:
		if !truth(b) {
			panic(m.errorf("division by zero"))
		}
		return m.scaled(x, new(big.Rat).Inv(m.rational(b)))
	}
	return nil
}

var dateFieldNames = map[string]int{
	"year": fieldYear, "month": fieldMonth, "day": fieldDay,
	"hour": fieldHour, "minute": fieldMinute, "second": fieldSecond, "microsecond": fieldMicrosecond,
}

// datetimeProperty returns nil for an unknown name.
func datetimeProperty(t time.Time, name string) any {
	if field, ok := dateFieldNames[name]; ok {
		return int64(fieldsOf(t)[field])
	}
	midnight := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
	switch name {
	case "weekday":
		return int64(daysSinceMonday(t))
	case "date":
		return midnight
	case "time":
		return timespan(t.Sub(midnight).Microseconds())
	case "offset":
		return offsetOf(t)
	case "utc":
		return t.UTC()
	case "timestamp":
		return float64(t.UnixMicro()) / float64(second)
	}
	return nil
}

func daysSinceMonday(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

var timespanUnits = map[string]timespan{
	"milliseconds": millisecond, "seconds": second, "minutes": minute, "hours": hour, "days": day,
}

// property returns the whole span in a unit, or nil for an unknown name.
func (s timespan) property(name string) any {
	if unit, ok := timespanUnits[name]; ok {
		return float64(s) / float64(unit)
	} else if name == "microseconds" {
		return int64(s)
	}
	return nil
}

// String spells the span as Python does: "-1 day, 2:00:00".
func (s timespan) String() string {
	rest := (s%day + day) % day
	text := fmt.Sprintf("%d:%02d:%02d", rest/hour, rest%hour/minute, rest%minute/second)
	if rest%second != 0 {
		text += fmt.Sprintf(".%06d", rest%second)
	}
	switch days := (s - rest) / day; days {
	case 0:
		return text
	case 1, -1:
		return fmt.Sprintf("%d day, %s", days, text)
	default:
		return fmt.Sprintf("%d days, %s", days, text)
	}
}

func datetimeText(t time.Time) string {
	if t.Nanosecond() == 0 {
		return t.Format("2006-01-02 15:04:05-07:00")
	}
	return t.Format("2006-01-02 15:04:05.000000-07:00")
}
