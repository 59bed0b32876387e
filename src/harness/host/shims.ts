// The few values that a block may import. They build plain JSON Schema, as the real packages do.

type Schema = Record<string, unknown>;

const optional = new WeakSet<Schema>();

function scalar(type: string): (options?: Schema) => Schema {
  return (options) => ({ type, ...options });
}

export const Type = {
  String: scalar("string"),
  Number: scalar("number"),
  Integer: scalar("integer"),
  Boolean: scalar("boolean"),
  Literal: (value: unknown, options?: Schema): Schema => ({ type: typeof value, const: value, ...options }),
  Union: (anyOf: Schema[], options?: Schema): Schema => ({ anyOf, ...options }),
  Array: (items: Schema, options?: Schema): Schema => ({ type: "array", items, ...options }),
  Optional(schema: Schema): Schema {
    const marked = { ...schema };
    optional.add(marked);
    return marked;
  },
  Object(properties: Record<string, Schema>, options?: Schema): Schema {
    const required = Object.entries(properties).flatMap(([key, schema]) => (optional.has(schema) ? [] : [key]));
    return { type: "object", ...(required.length > 0 && { required }), properties, ...options };
  },
};

export function StringEnum(values: readonly string[], options?: Schema): Schema {
  return { type: "string", enum: values, ...options };
}

export function isToolCallEventType(toolName: string, event: { toolName: string }): boolean {
  return event.toolName === toolName;
}
