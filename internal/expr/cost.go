package expr

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// CEL's own costs ignore sizes where types are dynamic, as data's are, and are charged after the work.
// Here a value is paid for in full when it goes into another, so none can outgrow the budget,
// and a regular expression is paid for before it runs.
const (
	// Enough to copy the largest payload a few times, or to loop over some 30,000 items.
	maxCost      = 500_000
	bytesPerCost = 16
	// What a value weighs apart from its text.
	valueBytes = 8
	// A named zone is read from a file each time.
	zoneCost = 100

	// These give back their first argument. No source can spell them.
	payToHold = "@hold"
	payToScan = "@scan"
)

func costFunctions() []cel.EnvOption {
	first := cel.FunctionBinding(func(args ...ref.Val) ref.Val { return args[0] })
	return []cel.EnvOption{
		// Its dynamic result also keeps the checker from building types that double at each step.
		cel.Function(payToHold, cel.Overload("hold", []*cel.Type{cel.DynType}, cel.DynType, first)),
		cel.Function(payToScan, cel.Overload("scan", []*cel.Type{cel.DynType, cel.IntType}, cel.DynType, first)),
	}
}

// These nest their argument's type in their own, and checking takes the cube of a type's depth.
var wrappers = []string{"type", "of", "ofNonZeroValue"}

// addPayments wraps what goes into lists, maps and wrappers, the subjects of regular expressions, and the ranges of loops.
func addPayments(tree *ast.AST) (err error) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	wrap := func(e ast.Expr, function string, more ...ast.Expr) {
		id++
		inner := factory.NewUnspecifiedExpr(id)
		inner.SetKindCase(e)
		position, _ := tree.SourceInfo().GetOffsetRange(e.ID())
		tree.SourceInfo().SetOffsetRange(id, position)
		e.SetKindCase(factory.NewCall(0, function, append([]ast.Expr{inner}, more...)...))
	}
	hold := func(members ...ast.Expr) {
		for _, member := range members {
			if member.Kind() != ast.LiteralKind {
				wrap(member, payToHold)
			}
		}
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			wrap(e.AsComprehension().IterRange(), inOrder)
		}
		hold(e.AsList().Elements()...)
		for _, entry := range e.AsMap().Entries() {
			hold(entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		call := e.AsCall()
		args := call.Args()
		if slices.Contains(wrappers, call.FunctionName()) {
			hold(args...)
		} else if call.FunctionName() == operators.Index || call.FunctionName() == operators.OptIndex {
			hold(args[1]) // a key is hashed, and quoted if it is missing
		}
		if call.IsMemberFunction() {
			args = append([]ast.Expr{call.Target()}, args...)
		}
		if call.FunctionName() != overloads.Matches || len(args) != 2 {
			return
		}
		pattern, literal := args[1].AsLiteral().(types.String)
		if !literal {
			err = errors.New("must give matches a pattern in quotes, not a computed one")
		}
		size, _ := types.RegexProgramSize(string(pattern)) // the checker reports a bad one, with its position
		id++
		wrap(args[0], payToScan, factory.NewLiteral(id, types.Int(size)))
	}))
	return err
}

type costs struct{}

// CallCost implements cel-go's estimator of actual costs.
func (costs) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	bytes := 0
	for _, arg := range args {
		bytes += textBytes(arg)
	}
	switch {
	case function == payToScan:
		size, _ := args[1].(types.Int)
		bytes *= int(size) / 2
	case function == payToHold:
		bytes = weigh(args[0], 0)
	case function == inOrder && args[0].Type() == types.MapType:
		bytes = weigh(result, 0)
	case function == operators.Equals, function == operators.NotEquals:
		bytes = weigh(args[1], 0)
	case function == operators.Add, function == operators.In && args[1].Type() == types.ListType:
		bytes = weigh(args[1], bytes)
	case strings.HasPrefix(function, "get") && len(args) == 2:
		bytes += zoneCost * bytesPerCost
	}
	return new(uint64(1 + bytes/bytesPerCost))
}

func textBytes(value ref.Val) int {
	switch value := value.(type) {
	case types.String:
		return len(value)
	case types.Bytes:
		return len(value)
	}
	return 0
}

// weigh adds a value's whole size to total, and stops once that is beyond the budget.
func weigh(value ref.Val, total int) int {
	total += valueBytes + textBytes(value)
	if optional, ok := value.(*types.Optional); ok && optional.HasValue() {
		return weigh(optional.GetValue(), total)
	}
	if collection, ok := value.(traits.Iterable); ok {
		object, isObject := value.(traits.Mapper)
		for items := collection.Iterator(); total <= maxCost*bytesPerCost && items.HasNext() == types.True; {
			item := items.Next()
			if total = weigh(item, total); isObject {
				total = weigh(object.Get(item), total)
			}
		}
	}
	return total
}
