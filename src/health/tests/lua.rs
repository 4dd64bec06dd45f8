use super::{
    Judgement,
    Verdict::{Degraded, Progressing, Ready},
    assert_says, counted, membership, widget,
};
use crate::{api::Target, health::parse_lua};

fn judge_on(body: &str, source: &str) -> Judgement {
    counted(membership(&Target { lua: Some(source.into()), ..Target::default() }, &widget(body)))
}

fn judge(source: &str) -> Judgement {
    judge_on("spec: {replicas: 3, none: null, list: [a, null, b], map: {c: 1, a: 2, b: 3}}", source)
}

#[track_caller]
fn assert_gives(expression: &str, expected: &str) {
    let judgement = judge(&format!("return {{status = 'Healthy', message = tostring({expression})}}"));
    assert_eq!(judgement.message, format!("lua returned Healthy: {expected}"), "{expression}");
}

#[test]
fn only_healthy_is_ready() {
    for (status, verdict) in
        [("Healthy", Ready), ("Degraded", Degraded), ("Suspended", Progressing), ("healthy", Progressing)]
    {
        let judgement = judge(&format!("hs = {{status = '{status}', message = 'why'}} return hs"));
        assert_says(&judgement, verdict, "why");
        assert_eq!(judgement.lua_status.as_deref(), Some(status));
    }
    for source in ["", "return {}", "return {status = true}"] {
        assert_says(&judge(source), Progressing, "lua returned no status");
    }
    assert_says(&judge("return 'Healthy'"), Progressing, "returned a string, not a table");
}

#[test]
fn the_script_runs_even_if_freshness_decides() {
    let judgement = judge_on("status: {observedGeneration: 1}", "return {status = 'Healthy'}");
    assert_says(&judgement, Progressing, "generation 1");
    assert_eq!(judgement.lua_status.as_deref(), Some("Healthy"));
}

#[test]
fn scripts_find_what_argo_cd_gives_them() {
    assert_gives("obj.spec.replicas .. '/' .. string.format('%d', obj.spec.replicas)", "3/3");
    assert_gives("obj.spec.none", "nil");
    assert_eq!(parse_lua("\u{feff}return {}"), Ok(()));
    assert_gives("table.getn(obj.spec.list) .. table.concat(obj.spec.list)", "2ab");
    assert_gives("math.pow(2, 3) + table.maxn({[4] = 1}) + unpack({1}) + loadstring('return 1')()", "14");
    assert_gives(r#""a\.b\\.\n" == 'a.b\\.\10'"#, "true");
    assert_gives(
        "(function() local s = '' for k, v in pairs(obj.spec.map) do s = s .. k .. v end return s end)()",
        "a2b3c1",
    );
    assert_gives(
        "(function() for _ in ipairs({1}) do goto done end do return 'no' end ::done:: return 'yes' end)()",
        "yes",
    );
}

#[test]
fn time_is_the_callers_and_in_utc() {
    assert_gives("require('os').date('!%Y-%m-%dT%H:%M:%SZ')", "2030-01-02T03:04:05Z");
    assert_gives(
        "os.time() - os.time({year = '2030', month = '01', day = '02', hour = '03', min = '04', sec = '00'})",
        "5",
    );
    assert_gives("os.date('%F %H', os.time({year = 2029, month = 14, day = 29}))", "2030-03-01 12");
    assert_gives("os.time(os.date('!*t')) == os.time() and os.date('*t').wday", "4");
    assert_says(&judge("os.time({year = 2030})"), Progressing, "field 'month' missing");
    assert_says(&judge("os.time({year = 2e9, month = 2e9, day = 2e9})"), Progressing, "error in lua");

    assert!(judge("os.time()").depends_on_time && judge("os.date()").depends_on_time);
    assert!(!judge("os.date('%F', os.time({year = 2030, month = 1, day = 1}))").depends_on_time);
}

#[test]
fn there_is_no_way_out_of_the_interpreter() {
    for name in ["io", "debug", "package", "dofile", "loadfile", "string.dump", "os.getenv", "os.execute", "os.exit"] {
        assert_gives(name, "nil");
    }
    assert_says(&judge("require('io')"), Progressing, "module 'io' not found");
    assert_says(&judge(r"assert(load('\27Lua', 'x', 'b'))"), Progressing, "attempt to load a binary chunk");
    assert!(parse_lua("\u{1b}Lua").unwrap_err().contains("binary chunk"));
}

#[test]
fn nothing_is_kept_from_one_run_to_the_next() {
    judge("leak = 1 string.leak = 1");
    assert_gives("leak or string.leak", "nil");
}

#[test]
fn an_error_is_short_and_the_same_every_time() {
    let judgement = judge("\nreturn obj.status.phase");
    assert_eq!(judgement.message, "error in lua: line 2: attempt to index field 'status' (a nil value)");
    assert_eq!(judgement.lua_status, None);
    assert_eq!(judge("error({})").message, "error in lua: the script raised a table");
    assert_eq!(judge(r"error(string.rep('\27', 1e6))").message.len(), 512);
    assert!(parse_lua("if then").unwrap_err().starts_with("line 1: "));
}
