export const PASSWORD = "pä ss";

/** Of `PASSWORD`, as Apache's `htpasswd` and `openssl passwd` wrote them. */
export const HASHES = {
  apr1: "$apr1$iM6OvqYb$sDteU8n6ay8HVxWAnW7MH0",
  bcrypt: "$2y$05$cH2zZWwAlhuYADn5fQWeH.oVtvyiVgc82HXNfOJdChNvdSS.q0azK",
  sha1: "{SHA}lI0OH0WdoE/oe0HAdiHwtq5j1Ro=",
  sha256: "$5$OgSMb4ONHZBiWJnM$j9mdg6lDGK3Q7UNzxlDvDrfIhDRE2prPSLA8FQ8pvv0",
  sha512: "$6$nMwWaTDqCGEXELYe$s3PBuqVCfd1ZIQH4y.zEpIKQFnzCyf6vRp.qeCtCWKsTOvRJ5BSXLIg3d05QPAMBWA9GuDqvvfeOkZsVMkE/Q/",
  des: "FxlY1EaLcZPws",
  md5: "$1$COxoizf7$60xP3a.gCprC/fY9el4Ov/",
  plain: `{PLAIN}${PASSWORD}`,
};
