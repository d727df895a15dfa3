package yaql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// dateLayouts gives the directives of C's strftime that Go has a layout for.
var dateLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'c': "Mon Jan _2 15:04:05 2006",
	'd': "02", 'e': "_2", 'D': "01/02/06", 'x': "01/02/06", 'F': "2006-01-02", 'H': "15", 'I': "03", 'j': "002",
	'm': "01", 'M': "04", 'p': "PM", 'P': "pm", 'r': "03:04:05 PM", 'R': "15:04", 'S': "05", 'T': "15:04:05",
	'X': "15:04:05", 'y': "06", 'z': "-0700", 'n': "\n", 't': "\t", '%': "%",
}

func (m *machine) strftime(t time.Time, format string) string {
	b := builder{m: m}
	for {
		plain, rest, found := strings.Cut(format, "%")
		if b.write(plain); !found {
			return b.String()
		}
		m.step(4)
		flag := ""
		if len(rest) > 1 && strings.Contains("-_^", rest[:1]) {
			flag, rest = rest[:1], rest[1:]
		}
		text, known := "", false
		if rest != "" {
			text, known = dateDirective(t, rest[0])
		}
		if known {
			b.write(applyDateFlag(flag, text))
			format = rest[1:]
		} else { // C leaves it as it is
			b.write("%", flag)
			format = rest
		}
	}
}

func applyDateFlag(flag, text string) string {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	switch {
	case flag == "^":
		return strings.ToUpper(text)
	case flag == "-" && err == nil:
		return strconv.FormatUint(n, 10)
	case flag == "_" && err == nil:
		return fmt.Sprintf("%*d", len(text), n)
	}
	return text
}

func dateDirective(t time.Time, directive byte) (text string, known bool) {
	if layout, ok := dateLayouts[directive]; ok {
		return t.Format(layout), true
	}
	isoYear, isoWeek := t.ISOWeek()
	format, n := "%02d", 0
	switch directive {
	case 'Z':
		name, _ := t.Zone()
		return name, true
	case 's':
		return strconv.FormatInt(t.Unix(), 10), true
	case 'Y':
		format, n = "%d", t.Year()
	case 'G':
		format, n = "%d", isoYear
	case 'f':
		format, n = "%06d", t.Nanosecond()/1000
	case 'k':
		format, n = "%2d", t.Hour()
	case 'l':
		format, n = "%2d", (t.Hour()+11)%12+1
	case 'u':
		format, n = "%d", daysSinceMonday(t)+1
	case 'w':
		format, n = "%d", int(t.Weekday())
	case 'C':
		n = t.Year() / 100
	case 'g':
		n = isoYear % 100
	case 'V':
		n = isoWeek
	case 'U':
		n = (t.YearDay() + 6 - int(t.Weekday())) / 7
	case 'W':
		n = (t.YearDay() + 6 - daysSinceMonday(t)) / 7
	default:
		return "", false
	}
	return fmt.Sprintf(format, n), true
}

// maxDateText bounds the text and the format of a date that is read.
const maxDateText = 256

// parseLayouts gives, for each directive of strptime, what it reads: up to
// width digits, or else a word.
var parseLayouts = map[byte]struct {
	layout string
	width  int
}{
	'Y': {"2006", 4}, 'y': {"06", 2}, 'm': {"1", 2}, 'd': {"2", 2}, 'j': {"__2", 3},
	'H': {"15", 2}, 'I': {"3", 2}, 'M': {"4", 2}, 'S': {"5", 2}, 'f': {"", 6},
	'b': {"Jan", 0}, 'B': {"January", 0}, 'a': {"Mon", 0}, 'A': {"Monday", 0}, 'p': {"PM", 0}, 'Z': {"MST", 0},
	'z': {"Z0700", 0},
}

// strptime cuts text into its fields and has package time read those. The
// format cannot become a layout as a whole, since its literal text may look like one.
func (m *machine) strptime(text, format string) time.Time {
	if len(text) > maxDateText || len(format) > maxDateText {
		panic(m.errorf("the text and the format of a datetime are limited to %d bytes", maxDateText))
	}
	m.step(20 + len(format))
	format = strings.NewReplacer("%%", "%%", "%c", "%a %b %d %H:%M:%S %Y", "%x", "%m/%d/%y", "%X", "%H:%M:%S").Replace(format)
	layout, fields, fraction := "2006", "1900", ""
	for format != "" {
		literal := strings.HasPrefix(format, "%%") || format[0] != '%' || len(format) == 1
		if spaces := prefixWhile(format, isSpace); spaces != "" {
			format, text = format[len(spaces):], strings.TrimLeftFunc(text, isSpace)
		} else if literal {
			if text == "" || !strings.EqualFold(text[:1], format[:1]) {
				break
			}
			if strings.HasPrefix(format, "%%") {
				format = format[1:]
			}
			format, text = format[1:], text[1:]
		} else {
			var field, fieldLayout string
			if field, fieldLayout, text = m.cutDateField(text, format[1]); format[1] == 'f' {
				fraction = field
			} else {
				layout, fields = layout+"|"+fieldLayout, fields+"|"+field
			}
			format = format[2:]
		}
	}
	t, err := time.ParseInLocation(layout, fields, time.UTC)
	if err != nil || text != "" || format != "" {
		panic(m.errorf("the string does not fit the format of the datetime"))
	}
	microseconds, _ := strconv.Atoi((fraction + "000000")[:6])
	return m.shifted(t.In(m.zone(offsetOf(t))), timespan(microseconds))
}

func (m *machine) cutDateField(text string, directive byte) (field, layout, rest string) {
	d, ok := parseLayouts[directive]
	switch {
	case !ok:
		panic(m.errorf("the format of the datetime has a directive other than %%%% and those of YymdjHIMSfbBaApzZcxX"))
	case directive == 'z':
		field = prefixWhile(text, func(r rune) bool { return strings.ContainsRune("Z+-:"+digits, r) })
		return strings.ReplaceAll(field, ":", ""), d.layout, text[len(field):]
	case d.width > 0:
		field = prefixWhile(text[:min(d.width, len(text))], isDigit)
	default:
		field = prefixWhile(text, func(r rune) bool { return strings.ContainsRune(lowercase+uppercase, r) })
	}
	return strings.ToUpper(field), d.layout, text[len(field):]
}

// The parts of the dates that are read without a format. As in Heat, the month
// comes before the day where both readings are possible.
var (
	guessedDates = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "1/2/2006", "2/1/2006", "1-2-2006", "2-1-2006", "1.2.2006", "2.1.2006",
		"Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "1/2/06", "2/1/06",
	}
	guessedTimes = []string{"", "T15:04:05", " 15:04:05", "T15:04", " 15:04", "T150405", " 3:04:05 PM", " 3:04 PM", " 3:04PM", " 3PM", " 3 PM"}
	guessedZones = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"}
)

func (m *machine) guessDatetime(text string) time.Time {
	if len(text) <= maxDateText {
		words := strings.Fields(strings.ToUpper(strings.ReplaceAll(text, ", ", " ")))
		if len(words) > 1 && isWeekday(words[0]) {
			words = words[1:]
		}
		if last := len(words) - 1; last >= 3 && strings.Contains(words[2], ":") && len(words[last]) == 4 {
			words = slices.Concat(words[:2], words[last:], words[2:last]) // date(1) puts the year last
		}
		text = strings.TrimSuffix(strings.TrimSuffix(strings.Join(words, " "), " UTC"), " GMT")
		for _, date := range guessedDates {
			for _, clock := range guessedTimes {
				for _, zone := range guessedZones {
					m.step(4)
					if t, err := time.ParseInLocation(date+clock+zone, text, time.UTC); err == nil {
						return m.shifted(t.In(m.zone(offsetOf(t))), 0)
					}
				}
			}
		}
	}
	panic(m.errorf("the string is not a date in a known form; give datetime() a format"))
}

func isWeekday(word string) bool {
	_, short := time.Parse("Mon", word)
	_, long := time.Parse("Monday", word)
	return short == nil || long == nil
}
