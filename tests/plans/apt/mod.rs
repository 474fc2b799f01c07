mod debian;
mod input;
mod lists;
mod made_up;
mod real_apt;
mod rig;
mod rules;
mod signatures;
