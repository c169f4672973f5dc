//! Secrets that lie in the workspace.

use insta::assert_snapshot;

use crate::fixture::*;
use crate::servers::is_nowhere;

const ENV: &str = "printf 'PORT=3000\\nAPI_KEY=dummy-first-secret\\nDEBUG=true\\n' > .env";

#[test]
fn the_task_sees_no_value_and_commit_keeps_the_users() {
    let world = world(ENV);
    assert_snapshot!(world.transcript(&["kule new --name t", "kule exec -c -- cat .env"]), @"
    $ kule new --name t
    task 11111111 (t) on /world/project
    ! masked in the task: .env (API_KEY)
    !   `kule secrets add NAME --host HOST` lets tasks use one unseen; `kule secrets reveal NAME` shows it
    $ kule exec -c -- cat .env
    PORT=3000
    API_KEY=kule-masked-API_KEY
    DEBUG=true
    ! task 11111111 (t): no changes
    ");
    world.inside("echo NEW=line >> .env");
    is_nowhere(&world, "dummy-first-secret");
    world.sh("sed -i 's/first/second/; 1i # Mine' .env; kule sync");
    assert!(world.inside("cat .env").starts_with("# Mine\n"));
    is_nowhere(&world, "dummy-second-secret");
    let mine = "# Mine\nPORT=3000\nAPI_KEY=dummy-second-secret\nDEBUG=true\n";
    assert_eq!(
        world.sh("kule commit --approve > /dev/null; cat .env"),
        format!("{mine}NEW=line\n")
    );
    is_nowhere(&world, "dummy-second-secret");
    assert_eq!(world.sh("kule undo > /dev/null; cat .env"), mine);
    is_nowhere(&world, "dummy-second-secret");
}

#[test]
fn files_as_people_write_them_come_back_exactly() {
    let text = "\u{feff}# Keys\r\nexport API_KEY = 'dummy-one-secret' # mine\r\nPRIVATE_KEY=\"dummy-two\r\ndummy-three\"\r\nDATABASE_URL=postgres://me:dummy-four@db/app\r\n";
    let world = world("mkdir api");
    std::fs::write(world.folder.join("api/.env.local"), text).unwrap();
    world.sh("kule new");
    is_nowhere(&world, "dummy-");
    world.inside("printf 'PORT=1\\r\\n' >> api/.env.local");
    assert_eq!(
        world.sh("{ kule diff; kule commit --approve; } > /dev/null; cat api/.env.local"),
        format!("{text}PORT=1\r\n")
    );
}

#[test]
fn no_way_of_reading_the_folder_shows_a_value() {
    let world = task("echo a > a.txt");
    world.sh(&format!("{ENV}; kule sync"));
    is_nowhere(&world, "dummy-first-secret");
    world.inside("rm .env");
    world.sh("kule diff; kule commit --approve; test ! -e .env; kule undo; grep -q dummy-first-secret .env");
    for step in [
        "kule rollback",
        "kule exec -qc -- sed -i 1d .env; kule diff; kule commit --approve; kule undo --as-task",
        "kule new --from t",
    ] {
        world.sh(step);
        assert!(world.inside("cat .env").contains("API_KEY="), "{step}");
        is_nowhere(&world, "dummy-first-secret");
    }
}

#[test]
fn commit_writes_a_real_value_nowhere_new_and_loses_none() {
    let world = task(ENV);
    world.inside("cp .env public.txt; sed -n 's/API_KEY/PUBLIC/p' public.txt >> .env");
    world.sh("kule diff; kule commit --approve");
    assert_eq!(world.sh("grep -rh dummy-first-secret ."), "API_KEY=dummy-first-secret\n");
    world.sh("kule new");
    for step in ["mv .env moved.txt; echo MORE=1 >> moved.txt", "echo API_KEY=new > .env"] {
        world.inside(step);
        world.run("kule diff; kule commit --approve").failed(4, "a move would lose them");
    }
    assert_eq!(world.sh("grep -rl dummy-first-secret ."), "./.env\n");
}

#[test]
fn a_masked_file_that_moves_with_its_folder_is_not_lost_for_being_ignored() {
    let world =
        git_task(&format!("echo .env > .gitignore; mkdir old; (cd old; touch a.txt; {ENV})"));
    world.inside("mv old new");
    world.run("kule status; kule commit --approve").failed(4, "a move would lose them");
    world.sh("mkdir new; mv old/.env new; kule commit --approve");
    assert_eq!(world.sh("grep -rl dummy-first-secret .; ls"), "./new/.env\nnew\n");
}

#[test]
fn a_placeholder_does_not_replace_a_value_that_was_revealed_or_tracked_since() {
    for unmasking in ["kule secrets reveal API_KEY", "git init -q; git add .env"] {
        let world = task(ENV);
        world.inside("cp .env saved.txt");
        world.sh(&format!("{unmasking}; kule sync"));
        world.inside("grep dummy-first-secret .env; mv saved.txt .env; echo MORE=1 >> .env");
        world.sh("kule diff; kule commit --approve; grep MORE .env");
        assert_eq!(world.sh("grep KEY .env"), "API_KEY=dummy-first-secret\n");
    }
}

#[test]
fn a_remotes_password_is_masked_and_kept() {
    let world = git_task(
        "touch a.txt; git remote add origin https://me:dummy-password@git.example.test/app.git
        echo https://me:dummy-password@git.example.test > .git/credentials",
    );
    is_nowhere(&world, "dummy-password");
    world.inside("git config pull.rebase true");
    world.sh("kule diff; kule commit --approve --allow git");
    assert_eq!(
        world.sh("git config pull.rebase; git remote get-url origin"),
        "true\nhttps://me:dummy-password@git.example.test/app.git\n"
    );
    is_nowhere(&world, "dummy-password");
}

#[test]
fn new_says_what_git_holds_and_reveal_shows_one_value() {
    let world = world(&format!("git init -q; {ENV}; git add .; git commit -qm start"));
    assert_snapshot!(world.transcript(&[
        "kule new",
        "git rm -q --cached .env; echo .env > .gitignore; git add .; git commit -qm untrack; kule new",
        "kule exec -qc -- grep KEY .env",
        "kule secrets reveal API_KEY; kule exec -q -- grep KEY .env",
    ]), @"
    $ kule new
    task 11111111 on /world/project
    ! not masked, since git tracks it: .env (API_KEY)
    $ git rm -q --cached .env; echo .env > .gitignore; git add .; git commit -qm untrack; kule new
    task 22222222 on /world/project
    ! masked in the task: .env (API_KEY)
    !   `kule secrets add NAME --host HOST` lets tasks use one unseen; `kule secrets reveal NAME` shows it
    ! git's history holds the masked value of API_KEY, and the task can read it there
    $ kule exec -qc -- grep KEY .env
    API_KEY=kule-masked-API_KEY
    $ kule secrets reveal API_KEY; kule exec -q -- grep KEY .env
    new tasks of this folder see API_KEY, and `kule sync` shows it to an old one; `kule rules forget 1` masks it again
    API_KEY=dummy-first-secret
    ");
}

#[test]
fn a_task_cannot_unmask_a_file_by_adding_it_to_git() {
    let world = git_task(&format!("echo .env > .gitignore; {ENV}"));
    world.inside("git add -f .env; git commit -qm track");
    assert!(world.sh("kule status").contains("holds .env with placeholders"));
    world.run("kule commit --approve").failed(3, "placeholders-in-git");
    world.sh("kule new");
    is_nowhere(&world, "dummy-first-secret");
    assert!(world.sh("cat .env").contains("dummy-first-secret"));
}

#[test]
fn the_search_of_the_history_reads_no_large_file() {
    let world = world(&format!("git init -q; {ENV}; git commit -q --allow-empty -m start"));
    let peak_mib = || -> u32 {
        let script = "import os; print(os.wait4(os.spawnlp(os.P_NOWAIT, 'kule', 'kule', 'new'), 0)[2].ru_maxrss >> 10)";
        world.sh(&format!(r#"python3 -c "{script}" | tail -1"#)).trim().parse().unwrap()
    };
    let without = peak_mib();
    world.sh("truncate -s 32M film.mp4; git add film.mp4; git commit -qm film; rm film.mp4");
    assert!(peak_mib() < without + 24);
}

#[test]
fn a_task_that_reverses_a_commit_names_the_values_that_it_cannot_bring_back() {
    let world = task(ENV);
    world.inside("rm .env");
    let said = world.sh("kule status; kule commit --approve; kule undo --as-task");
    assert!(said.contains(".env had real values of API_KEY"), "{said}");
}
