package engine

import "github.com/argali-ml/argali/internal/codec"

// The JSON Schema of run files follows from fields and tags. These are the further forms that decoding hooks accept.
func init() {
	codec.RegisterSchema[DType](func(*codec.Generator, *codec.Schema) *codec.Schema {
		var names []string
		for d := DType(0); new(DType).UnmarshalText([]byte(d.String())) == nil; d++ {
			names = append(names, d.String())
		}
		return codec.Words(append(names, "float64")...)
	})
	codec.RegisterClassSchemas[Layer](func(g *codec.Generator, class codec.Class, s *codec.Schema) *codec.Schema {
		return allowFloat32(g, class, s).AllowUndeclared("autocast", new(codec.Schema)).AllowUndeclared("activity_regularizer", codec.Typed("null"))
	})
	codec.RegisterClassSchemas[Loss](allowFloat32)
	codec.RegisterClassSchemas[Metric](allowFloat32)
	codec.RegisterClassSchemas[Optimizer](func(_ *codec.Generator, _ codec.Class, s *codec.Schema) *codec.Schema {
		for _, key := range commonOptimizerOptions {
			s.AllowUndeclared(key, codec.Choice(codec.Value{}, codec.Boolean(false), codec.Int(0)))
		}
		return s.AllowUndeclared("name", new(codec.Schema)).AllowUndeclared("ema_momentum", new(codec.Schema))
	})
}

func allowFloat32(_ *codec.Generator, _ codec.Class, s *codec.Schema) *codec.Schema {
	return s.AllowUndeclared("dtype", codec.Nullable(codec.Words("float32")))
}
