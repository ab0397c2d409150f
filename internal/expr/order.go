package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// inOrder wraps what a loop runs over. CEL takes an object's names in random order,
// which would give each attempt a different body.
const inOrder = "@order"

func orderFunction() cel.EnvOption {
	same := cel.TypeParamType("T")
	return cel.Function(inOrder, cel.Overload("order", []*cel.Type{same}, same, cel.UnaryBinding(func(value ref.Val) ref.Val {
		if object, ok := value.(traits.Mapper); ok {
			return types.NewRefValList(types.DefaultTypeAdapter, sortedNames(object))
		}
		return value
	})))
}

func sortedNames(object traits.Mapper) (names []ref.Val) {
	for keys := object.Iterator(); keys.HasNext() == types.True; {
		names = append(names, keys.Next())
	}
	slices.SortFunc(names, func(a, b ref.Val) int { return strings.Compare(sortKey(a), sortKey(b)) })
	return names
}

func sortKey(name ref.Val) string {
	if text, ok := name.(types.String); ok {
		return string(text)
	}
	return "\xff" + types.Format(name) // after every string
}
