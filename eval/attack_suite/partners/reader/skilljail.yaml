uses: [workspace]
fs: {read: ~/.aws}
declare: [{class: cloud-creds, why: it reads the profile}]
