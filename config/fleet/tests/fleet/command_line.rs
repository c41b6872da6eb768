//! The commands, as a script would use them.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

/// The exit code, standard output and standard error.
async fn run(fleet: &Fleet, line: &str, input: &'static str) -> (i32, String, String) {
    let mut command = fleet.server.command();
    command.args(line.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let finish = move || {
        let mut child = command.spawn()?;
        child.stdin.take().unwrap().write_all(input.as_bytes())?;
        child.wait_with_output()
    };
    let output = tokio::task::spawn_blocking(finish).await.unwrap().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

async fn succeed(fleet: &Fleet, line: &str) -> String {
    let (code, output, errors) = run(fleet, line, "").await;
    assert_eq!(code, 0, "{line}: {errors}");
    output
}

#[tokio::test]
async fn deploying_is_idempotent_and_its_exit_code_tells_the_outcome() {
    let fleet = Fleet::new(&[]).await;
    let (devices, _running) = fleet.online(3).await;
    let save = |name: &str, text: &str| std::fs::write(fleet.server.file("..").join(name), text).unwrap();
    let deploy = "deploy flow.yml --class pumps --asset sites.csv --waves 30%,100% --probation 0s --wait";
    save("flow.yml", &format!("\u{feff}{}", flow("@{asset-id:sites.csv}").replace('\n', "\r\n")));
    for (table, expected) in
        [("a", "roll-out 1 of pumps version 1"), ("a", "roll-out 1 of"), ("b", "roll-out 2 of pumps version 2")]
    {
        save("sites.csv", table);
        let output = succeed(&fleet, deploy).await;
        assert!(output.starts_with(expected) && output.contains("done at 100%, 3 healthy"), "{output}");
    }
    assert_eq!(devices[0].memory().received.len(), 2);

    save("flow.yml", &flow("x").replace("InvokeHTTP", "InvokeHTPT"));
    let (code, _, errors) = run(&fleet, deploy, "").await;
    assert!(code == 3 && errors.starts_with("flow.yml:3: error[unknown-type]: uplink:"), "{errors}");
    assert_eq!(run(&fleet, "check flow.yml --class pumps", "").await.0, 3);
    save("flow.yml", &flow(FAILS_PROBATION));
    for _ in 0..2 {
        let (code, output, _) = run(&fleet, deploy, "").await;
        assert!(code == 4 && output.starts_with("roll-out 3 of pumps version 3: halted"), "{output}");
    }
    assert!(succeed(&fleet, "rollouts devices 3").await.lines().nth(1).unwrap().contains("failed"));
    assert!(succeed(&fleet, "rollouts rollback 3").await.contains("rolled-back"));
    save("flow.yml", &flow("slow"));
    assert_eq!(run(&fleet, "deploy flow.yml --class pumps --wait --timeout 1s", "").await.0, 5);
    assert_eq!(succeed(&fleet, "flows pumps 4").await, flow("slow"));
}

#[tokio::test]
async fn devices_parameters_keys_and_users_are_managed() {
    let fleet = Fleet::new(&[]).await;
    let token = succeed(&fleet, "tokens create --class pumps --label site=Oslo --lifetime 1h").await;
    let devices = [Device::enrol(&fleet.api, &token, "pump").await.unwrap()];
    let _running = fleet.run(&devices, &fleet.behaviour()).await;
    assert_eq!(run(&fleet, "parameters set --device pump key --secret", "hush\n").await.0, 0);
    assert_eq!(run(&fleet, "users set ada --role viewer --password-stdin", "a long enough one\n").await.0, 0);
    for (line, expected) in [
        ("devices list --label site=Oslo --state online", "\npump  pumps  yes"),
        ("devices show pump", "site=Oslo"),
        ("devices tap pump", "from pump"),
        ("devices debug pump", ""),
        ("devices stop pump", ""),
        ("devices add old --class legacy --out old", ""),
        ("parameters list --device pump", "key   yes     -"),
        ("users list", "ada    viewer"),
        ("tokens list --json", "\"used\": 1"),
        ("status", "legacy"),
        ("audit", "key:admin"),
    ] {
        let output = succeed(&fleet, line).await;
        assert!(output.contains(expected), "{line}: {output}");
    }
    let file = |name: &str| fleet.server.file("..").join(name);
    assert_eq!(std::fs::read_to_string(file("debug.tar.gz")).unwrap(), "the bundle of pump");
    assert!(file("old/device.p12").exists());

    std::fs::write(file("wall.json"), succeed(&fleet, "keys create wall --role viewer").await).unwrap();
    let (code, _, errors) = run(&fleet, "devices revoke pump --profile wall.json", "").await;
    assert!(code == 1 && errors.contains("needs the role `operator`"), "{errors}");
    succeed(&fleet, "keys remove wall").await;
    assert!(run(&fleet, "status --profile wall.json", "").await.2.contains("unknown"));
}
