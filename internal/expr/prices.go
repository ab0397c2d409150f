package expr

import (
	"math/bits"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	maxOperands = 4

	// Past this, no budget can pay. Counts are cut to it, so that their products cannot overflow.
	maxPrice = int(Full)*bytesPerCost + 1
	// What an item of a new list takes.
	itemBytes = 32
	// The longest number that format writes: the largest double with a hundred decimals.
	formattedNumberBytes = 420
)

// arguments are those of a call, its target first. One that is missing is nil, and any may be of the wrong type.
type arguments [maxOperands]ref.Val

// prices gives the most that a call can allocate or do, in bytes.
var prices = map[string]func(arguments) int{
	"charAt": perByte(4), "substring": perByte(4), "lowerAscii": perByte(4), "upperAscii": perByte(4), // they make a []rune
	"trim": perByte(1), "strings.quote": perByte(4), "json.parse": perByte(7),
	"base64.encode": perByte(3), "base64.decode": perByte(1), "base64.encodeUrl": perByte(3), "base64.decodeUrl": perByte(1),
	"indexOf": searchPrice, "lastIndexOf": searchPrice,
	"replace": func(a arguments) int { return textBytes(a[0]) + matches(a[0], a[1], a[3])*(4+textBytes(a[2])) },
	"split":   func(a arguments) int { return textBytes(a[0]) + matches(a[0], a[1], a[2])*bytesPerCost },
	"join":    func(a arguments) int { return 2 * (weigh(a[0], 0) + length(a[0])*textBytes(a[1])) },
	"format": func(a arguments) int {
		// Each level of a map is written, and then copied into the level above.
		return 2*textBytes(a[0]) + total(a[1], func(value ref.Val, depth int) int {
			_, isDouble := value.(types.Double)
			if _, isNumeral := value.(numeral); isDouble || isNumeral || depth == 1 {
				return depth * (formattedNumberBytes + 2*textBytes(value))
			}
			return depth * (itemBytes + textBytes(value))
		})
	},
	"json.encode": func(a arguments) int {
		return total(a[0], func(value ref.Val, _ int) int { return itemBytes + 2*textBytes(value) + 4*escapes(textOf(value)) })
	},
	"chat.slack": chatPrice, "chat.discord": chatPrice, "chat.teams": chatPrice,

	"lists.range": func(a arguments) int { return itemBytes * count(a[0]) },
	"slice":       func(a arguments) int { return itemBytes * min(length(a[0]), max(count(a[2])-count(a[1]), 0)) },
	"reverse":     func(a arguments) int { return 4*textBytes(a[0]) + itemBytes*length(a[0]) },
	"flatten":     func(a arguments) int { return total(a[0], func(ref.Val, int) int { return itemBytes }) },
	"sort":        func(a arguments) int { return sortPrice(a[0]) },
	sortByKeys:    func(a arguments) int { return sortPrice(a[1]) },
	"distinct":    func(a arguments) int { return length(a[0]) * weigh(a[0], 0) },
	"hasAny":      pairsPrice, "hasAll": pairsPrice, "hasOnly": pairsPrice, "hasExactly": pairsPrice,
	"math.@min": perItem, "math.@max": perItem, "optional.unwrap": perItem, "unwrapOpt": perItem,
}

// sortByKeys is what the macro sortBy calls.
const sortByKeys = "@sortByAssociatedKeys"

func perByte(factor int) func(arguments) int {
	return func(a arguments) int { return factor * textBytes(a[0]) }
}

func perItem(a arguments) int { return itemBytes * length(a[0]) }

// The library tries the part at every position.
func searchPrice(a arguments) int {
	return 4*(textBytes(a[0])+textBytes(a[1])) + textBytes(a[0])*textBytes(a[1])/8
}

func sortPrice(keys ref.Val) int {
	return bits.Len(uint(length(keys))) * (weigh(keys, 0) + itemBytes*length(keys))
}

func pairsPrice(a arguments) int {
	return (1+length(a[0]))*weigh(a[1], 0) + (1+length(a[1]))*weigh(a[0], 0)
}

// matches counts a part in a text, up to a limit if there is one.
func matches(text, part, limit ref.Val) int {
	found := strings.Count(textOf(text), textOf(part))
	if most, ok := limit.(types.Int); ok && most >= 0 {
		return min(found, count(most))
	}
	return found
}

// escapes counts the characters that JSON may write as \u0000.
func escapes(text string) (n int) {
	for _, r := range text {
		if r < ' ' || r == '\u2028' || r == '\u2029' {
			n++
		}
	}
	return n
}

func textOf(value ref.Val) string {
	text, _ := value.(types.String)
	return string(text)
}

func count(value ref.Val) int {
	n, _ := value.(types.Int)
	return int(min(max(n, 0), types.Int(maxPrice)))
}

func length(value ref.Val) int {
	if list, ok := value.(traits.Lister); ok {
		return count(list.Size())
	}
	return 0
}
