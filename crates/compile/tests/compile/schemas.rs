use serde_json::{Value, json};

use crate::support::{Tool, reference};

#[test]
fn nullable_reaches_types_enums_and_compositions() {
    for (schema, value, wrong) in [
        (json!({"type": "string", "nullable": true}), json!("a"), json!(3)),
        (json!({"type": "string", "x-nullable": true, "enum": ["a"]}), json!("a"), json!("b")),
        (json!({"type": ["string", "null"], "enum": ["a"]}), json!("a"), json!("b")),
        (json!({"nullable": true, "allOf": [{"type": "integer"}]}), json!(1), json!("a")),
        (json!({"nullable": true, "oneOf": [{"type": "integer"}]}), json!(1), json!("a")),
        (json!({"anyOf": [{"type": "integer"}, {"nullable": true}]}), json!(1), json!("a")),
    ] {
        Tool::with_body(schema).check(json!([null, value]), json!([wrong]));
    }
}

#[test]
fn bounds_are_kept_in_either_dialect() {
    for schema in [
        json!({"minimum": 0, "exclusiveMinimum": false, "maximum": "1", "exclusiveMaximum": true}),
        json!({"minimum": 0, "exclusiveMaximum": 1}),
    ] {
        Tool::with_body(schema).check(json!([0, 0.5]), json!([-1, 1]));
    }
}

#[test]
fn read_only_properties_are_not_asked_for() {
    let tool = Tool::with_schemas(json!({
        "Body": {"allOf": [reference("Note"), {"required": ["id", "text"]}]},
        "Note": {"additionalProperties": false, "properties": {"id": reference("Id"), "text": {}}},
        "Id": {"type": "string", "readOnly": true},
    }));
    tool.check(json!([{"text": "a"}, {"text": "a", "id": "1"}]), json!([{}]));
    assert!(tool.argument("body")["properties"].get("id").is_none());
}

#[test]
fn all_of_inherits_and_overrides() {
    let base =
        json!({"additionalProperties": false, "required": ["a"], "properties": {"a": {"type": "string"}}});
    let child = json!({"required": ["b"], "properties": {"a": {"type": "integer"}, "b": {}}});
    let tool = Tool::with_body(json!({"allOf": [base, child]}));
    tool.check(json!([{"a": 1, "b": 2}]), json!([{"a": 1}, {"b": 2}, {"a": 1, "b": 2, "c": 3}]));
}

#[test]
fn a_sloppy_description_refuses_nothing_that_its_api_takes() {
    let closed = |name: &str| json!({"additionalProperties": false, "properties": {name: {}}});
    for (schema, value) in [
        (json!({"oneOf": [{"type": "object"}, {"properties": {"a": {}}}]}), json!({"a": 1})),
        (json!({"type": "object", "oneOf": [{"type": "string"}, {"type": "object"}]}), json!("a")),
        (json!({"properties": {"a": {}}, "oneOf": [closed("b"), closed("c")]}), json!({"a": 1, "b": 2})),
        (json!({"type": "string", "enum": [1, 2]}), json!("1")),
        (json!({"type": "integer", "enum": ["1", "2"]}), json!(1)),
        (json!({"type": "integer", "enum": ["0 = Off", "1 = On"]}), json!(1)),
        (json!({"type": "array", "enum": ["a", "b"]}), json!(["a"])),
        (json!({"type": "string", "enum": []}), json!("a")),
        (json!({"type": "string", "pattern": "^\\p{Alpha}++$", "maxLength": 0}), json!("1")),
        (json!({"type": "string", "format": "int-or-string"}), json!(80)),
        (json!({"minimum": 5, "maximum": 1}), json!(3)),
        (json!({"required": ["Name"], "properties": {"name": {"required": true}}}), json!({"name": 1})),
        (json!({"additionalProperties": {"type": "object"}}), json!({"a": 1})),
        (json!({"additionalProperties": false, "patternProperties": {"^x": {}}}), json!({"x": 1})),
        (json!({"items": [{"type": "string"}, {"type": "integer"}]}), json!(["a", 1])),
    ] {
        Tool::with_body(schema).check(json!([value]), json!([]));
    }
}

#[test]
fn a_quirk_costs_one_schema_and_is_reported_with_its_pointer() {
    let tool = Tool::with_schemas(json!({
        "Body": {"properties": {
            "a/b": reference("Gone"),
            "far": {"$ref": "https://elsewhere.test/x.json"},
            "odd": {"type": "Date"},
            "loop": reference("Loop"),
            "good": reference("%E8%8C%B6«a»"),
        }},
        "Loop": reference("Loop"),
        "茶«a»": {"type": "string"},
    }));
    tool.check(json!([{"a/b": 1, "far": [], "odd": 2, "loop": {}, "good": "a"}]), json!([{"good": 1}]));
    let expected =
        ["a~1b", "far", "odd/type", "loop"].map(|end| format!("/components/schemas/Body/properties/{end}"));
    assert_eq!(tool.pointers(), expected);
}

#[test]
fn properties_may_be_named_like_keywords() {
    let properties =
        json!({"nullable": {"type": "boolean"}, "$ref": {"type": "string"}, "type": {"type": "string"}});
    let tool = Tool::with_body(json!({"properties": properties}));
    assert_eq!(tool.argument("body"), &json!({"type": "object", "properties": properties}));
}

#[test]
fn recursion_ends_in_an_open_schema() {
    let children = json!({"type": "array", "items": reference("Body")});
    let tool = Tool::with_body(json!({"properties": {"name": {"type": "string"}, "children": children}}));
    tool.check(
        json!([{"children": [{"children": [{"name": "c"}]}]}]),
        json!([{"name": 1}, {"children": [1]}]),
    );
}

#[test]
fn subtypes_may_inherit_from_the_choice_among_them() {
    let subtype =
        |field: &str| json!({"allOf": [reference("Body"), {"required": [field], "properties": {field: {}}}]});
    let pet =
        json!({"properties": {"name": {"type": "string"}}, "oneOf": [reference("Cat"), reference("Dog")]});
    let tool = Tool::with_schemas(json!({"Body": pet, "Cat": subtype("lives"), "Dog": subtype("tricks")}));
    tool.check(json!([{"lives": 9}, {"tricks": 2, "name": "a"}]), json!([{}, {"lives": 9, "name": 1}]));
}

#[test]
fn a_schema_that_would_explode_is_cut_and_reported() {
    let wrappers: [fn(Value) -> Value; 3] = [
        |next| json!({"properties": {"a": next, "b": next, "c": next, "d": next}}),
        |next| json!({"oneOf": [next, next, next, next]}),
        |next| json!({"allOf": [next, next], "properties": {"a": next, "b": next}}),
    ];
    for wrap in wrappers {
        let mut schemas: Value =
            (0..12).map(|n| (format!("S{n}"), wrap(reference(&format!("S{}", n + 1))))).collect();
        (schemas["Body"], schemas["S12"]) = (reference("S0"), json!({}));
        let tool = Tool::with_schemas(schemas);
        tool.check(json!([{"a": {"b": {"c": {}}}}]), json!([]));
        assert_eq!(tool.pointers()[0], "/paths/~1x/post");
    }
}

#[test]
fn descriptions_give_way_before_structure() {
    let field = json!({"type": "integer", "description": "数".repeat(600)});
    let properties: Value = (0..50).map(|n| (format!("p{n}"), field.clone())).collect();
    let tool = Tool::with_body(json!({"properties": properties}));
    tool.check(json!([{"p49": 1}]), json!([{"p49": "a"}]));
    assert!(tool.argument("body")["properties"]["p49"]["description"].as_str().unwrap().ends_with("数…"));
}

#[test]
fn a_read_only_property_is_not_required_across_a_choice() {
    let id = json!({"properties": {"id": {"readOnly": true}}});
    let needs = json!({"required": ["id", "text"]});
    for schema in [
        json!({"allOf": [id], "oneOf": [needs]}),
        json!({"allOf": [needs], "oneOf": [id]}),
        json!({"allOf": [id], "oneOf": [{"anyOf": [needs]}]}),
        json!({"allOf": [needs], "oneOf": [{"anyOf": [id]}]}),
        json!({"oneOf": [id], "anyOf": [needs]}),
    ] {
        Tool::with_body(schema).check(json!([{"text": "a"}]), json!([{}]));
    }
    // Another alternative, or another object, has properties of its own.
    for schema in [
        json!({"oneOf": [{"allOf": [id], "required": ["other"]}, needs]}),
        json!({"properties": {"inner": id}, "oneOf": [needs]}),
    ] {
        Tool::with_body(schema).check(json!([{"id": 1, "text": "a"}]), json!([{"text": "a"}]));
    }
}

#[test]
fn strings_that_are_written_as_fractions_are_reported_and_not_enforced() {
    let document = "openapi: 3.0.0\npaths:\n  /x:\n    get:\n      parameters:\n      \
                    - {name: v, in: query, schema: {type: [string], enum: [1.9, 1.10]}}";
    let tool = Tool::first(crate::support::from_text(document).unwrap());
    assert!(tool.accepts(json!({"v": "1.10"})) && !tool.accepts(json!({"v": []})));
    assert_eq!(tool.pointers(), ["/paths/~1x/get/parameters/0/schema/enum"]);
}
